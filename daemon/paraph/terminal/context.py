"""What a terminal's workflows depend on."""

from dataclasses import dataclass
from pathlib import Path

from paraph.errors import InputError
from paraph.pad.profiles import Profile, load_profile
from paraph.signature.model import Model, default_model, load_model
from paraph.store.clock import Clock
from paraph.store.subject_store import SubjectStore
from paraph.store.vault import Vault
from paraph.sync.terminal.replica import Replica
from paraph.terminal.config import SITE_PROFILES, TerminalConfig, load_config
from paraph.terminal.workflows.attempt_limiter import AttemptLimiter
from paraph.v1.common_pb2 import ORIGIN_PAD, ORIGIN_VIRTUAL, Origin


@dataclass(frozen=True)
class TerminalContext:
    """The settings, the model and the stores of one terminal. It decides nothing."""

    id: str
    config: TerminalConfig
    profile: Profile
    origin: Origin.ValueType  # of whatever is signed here
    model: Model
    vault: Vault
    subjects: SubjectStore
    limiter: AttemptLimiter
    replica: Replica


def open_context(folder: Path, clock: Clock | None = None) -> TerminalContext:
    """The caller holds the folder's lock, and closes the vault."""
    config = load_config(folder)
    profile = load_profile(config.pad, folder / SITE_PROFILES, config.pad_turned)
    try:
        model = load_model(config.model, folder) if config.model else default_model()
    except (OSError, InputError) as error:
        raise InputError(f"model: {error}") from error
    vault = Vault(folder, "terminal", clock)
    vault.disk.tend()
    origin = ORIGIN_VIRTUAL if config.virtual else ORIGIN_PAD
    limiter = AttemptLimiter(vault, config.failures_an_hour)
    subjects, replica = SubjectStore(vault), Replica(vault, config.keep_uploaded)
    return TerminalContext(
        vault.signer.id, config, profile, origin, model, vault, subjects, limiter, replica
    )

import pytest

from support.rounds import HubEnd


@pytest.fixture
def hub(tmp_path, database):
    """On each engine."""
    end = HubEnd(tmp_path / "hub", database=database)
    yield end
    end.vault.close()

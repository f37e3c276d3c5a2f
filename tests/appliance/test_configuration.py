import json
import re
from pathlib import Path

import msgspec
import pytest

from paraph.hub.config import HubConfig
from paraph.terminal.config import TerminalConfig

MANUAL = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()


@pytest.mark.parametrize(
    ("name", "kind"), [("paraph.toml", TerminalConfig), ("hub.toml", HubConfig)]
)
def test_the_manual_has_every_setting_with_its_default(name, kind):
    section = MANUAL.partition(f"## {name}\n")[2].partition("\n## ")[0]
    listed = dict(re.findall(r"(?m)^\| `(\w+)` \| (.*?) \|", section))
    fields = msgspec.structs.fields(kind)
    assert set(listed) == {field.name for field in fields}
    for field in fields:
        if isinstance(field.default, int | str):
            assert listed[field.name] == f"`{json.dumps(field.default)}`"

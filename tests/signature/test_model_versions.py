import json
import re

import pytest

from paraph import build_template, match
from paraph.signature.model import Model, default_model, shipped_model
from support.scrawls import forgery, scrawl, scrawls

# What each model of format 1 gave, in the release that shipped it, for a genuine and a forgery.
RELEASED = {
    "svc2004-8ef401f1": [0.32408, 4.39524],
    "svc2004-extremes-30262659": [0.4709, 4.42474],
}


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_model_keeps_its_name_and_judges_as_it_did(version):
    model = Model.from_bytes(shipped_model(version).to_bytes())
    template = build_template(scrawls(1), adapted=[scrawl(1, 7)], model=model)
    results = [match(template, token) for token in (scrawl(1, 9), forgery(1, 0))]
    assert (model.format, results[0].model_version) == (1, version)
    assert [each.distance for each in results] == pytest.approx(RELEASED[version], rel=1e-3)


@pytest.mark.parametrize("version", [default_model().version, *RELEASED])
@pytest.mark.parametrize(
    "edit",
    [
        lambda fuser: fuser.update(bias=fuser["bias"] - 1),
        lambda fuser: fuser["accept_below"].update(standard=fuser["accept_below"]["low"]),
    ],
    ids=["bias", "threshold"],
)
def test_an_edited_model_cannot_keep_its_version(version, edit):
    fields = json.loads(shipped_model(version).to_bytes())
    edit(fields["fusers"][-1])
    model = Model.from_bytes(json.dumps(fields).encode())
    assert re.fullmatch(version.rpartition("-")[0] + "-[0-9a-f]{16}", model.version)
    assert model.version != version and shipped_model(model.version) is None
    assert Model.from_bytes(model.to_bytes()).version == model.version

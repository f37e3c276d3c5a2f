"""However a terminal learns that it is revoked, it gives up its templates and admits nobody."""

import pytest

from support.daemon import eventually, genuine, refused
from support.staff import Person, listening


@pytest.mark.parametrize("dialled", [False, True])
@pytest.mark.parametrize("offline", [False, True])
def test_a_revoked_terminal_gives_up_its_templates(fleet, dialled, offline):
    hub = fleet.hub().init().start()
    north = listening(fleet, hub, "north", dialled=dialled)
    teller = Person.issued(hub, "teller", "kim")
    assert north.enrol("ada").enrolled
    assert teller.tries(north.sync()) == "OK"
    if offline:
        north.stop()
    said = hub.cli("hub", "revoke", "north")
    assert "since its last sync" in said.err and "missing" in said.err
    if offline:
        north.start()
        hub.stop().start()
    eventually(lambda: north.status().templates == 0)
    eventually(lambda: teller.tries(north) == "UNAUTHENTICATED")

    hub.stop()
    north.stop().start()
    assert "revoked" in north.run("status")
    assert teller.tries(north) == "UNAUTHENTICATED"
    with refused("FAILED_PRECONDITION", "revoked"):
        north.verify("ada", genuine(5))

"""Real libusb, a pad that holds one report, and a host that does not run at all for a while."""

import numpy as np
import pytest

from paraph.pad.transfers import DEPTH
from support.umockdev import Host


@pytest.fixture
def host():
    hosts = []
    yield lambda *arguments: hosts.append(Host(*arguments)) or hosts[-1]
    for each in hosts:
        each.close()


@pytest.mark.parametrize("name", ["wacom-stu-540", "topaz-siglite-lcd-4x3"])
def test_a_second_of_reports_arrives_whole_and_in_order(host, name):
    host = host(name)
    host.ready()
    host.miss(host.reports(np.linspace(0.1, 0.9, 400)))
    if name.startswith("wacom"):
        host.port.send(host.reports([0.9], y=0.95))  # OK
    capture = host.hear()
    assert len(capture["x"]) == 400 and (np.diff(capture["x"]) > 0).all() and not capture["lost"]
    assert host.process.wait() == 0
    if not host.sandboxed:
        pytest.skip("passed, but without MemoryDenyWriteExecute, which needs Linux 6.3")


def test_a_longer_wait_is_an_error_and_a_stall_loses_nothing(host):
    host = host("topaz-siglite-lcd-4x3", 2)
    host.ready()
    host.miss(host.reports(np.linspace(0.1, 0.9, 2 * DEPTH)))
    assert "too busy" in host.hear()["error"]
    host.ready()
    reports = host.reports(np.linspace(0.1, 0.9, 50))
    host.miss([*reports[:20], b"", *reports[20:]])
    assert np.diff(host.hear()["x"]) == pytest.approx([2.17] * 49, abs=0.1)

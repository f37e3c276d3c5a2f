"""Real libusb, a pad that holds one report, and a host that does not run at all for a while."""

import json
import os
import signal
import sys
from subprocess import PIPE

import numpy as np
import pytest

from paraph.pad.transfers import DEPTH
from paraph.pad.virtual.device import Pen
from support import pad_reader
from support.daemon import eventually
from support.umockdev import MockedPort


class Host:
    def __init__(self, name, signatures=1):
        self.port = MockedPort(name)
        self.port.plug()
        command = [sys.executable, "-P", pad_reader.__file__, name, str(signatures)]
        self.process = self.port.popen(command, stdout=PIPE)
        self.sandboxed = self.hear()["sandboxed"]

    def hear(self):
        return json.loads(self.process.stdout.readline())

    def ready(self):
        assert self.hear() == {}
        eventually(lambda: self.port.hold(1) == DEPTH, 30)

    def reports(self, places, y=0.3):
        pens = [Pen(x, y, 0.5, True, True, 2.5 * step) for step, x in enumerate(places)]
        pens.append(Pen(places[-1], y, 0, False, False, 2.5 * len(pens)))
        return [report for pen in pens for report in self.port.virtual.device.sense(pen)]

    def miss(self, reports):
        """They come while the process is stopped."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        self.port.send(reports)
        self.port.hold(1)
        self.process.send_signal(signal.SIGCONT)


@pytest.fixture
def host():
    hosts = []
    yield lambda *arguments: hosts.append(Host(*arguments)) or hosts[-1]
    for each in hosts:
        each.process.kill()
        each.process.communicate()
        each.port.close()


@pytest.mark.parametrize("name", ["wacom-stu-540", "topaz-siglite-lcd-4x3"])
def test_half_a_second_of_reports_arrives_whole_and_in_order(host, name):
    host = host(name)
    host.ready()
    host.miss(host.reports(np.linspace(0.1, 0.9, 200)))
    if name.startswith("wacom"):
        host.port.send(host.reports([0.9], y=0.95))  # OK
    capture = host.hear()
    assert len(capture["x"]) == 200 and (np.diff(capture["x"]) > 0).all() and not capture["lost"]
    assert host.process.wait() == 0
    if not host.sandboxed:
        pytest.skip("passed, but without MemoryDenyWriteExecute, which needs Linux 6.3")


def test_a_longer_wait_is_an_error_and_a_stall_loses_nothing(host):
    host = host("topaz-siglite-lcd-4x3", 2)
    host.ready()
    host.miss(host.reports(np.linspace(0.1, 0.9, 600)))
    assert "too busy" in host.hear()["error"]
    host.ready()
    reports = host.reports(np.linspace(0.1, 0.9, 50))
    host.miss([*reports[:20], b"", *reports[20:]])
    assert np.diff(host.hear()["x"]) == pytest.approx([2.17] * 49, abs=0.1)

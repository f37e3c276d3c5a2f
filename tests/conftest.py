import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The outside data folder, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PARAPH_DATA", default))
    if not folder.is_dir():
        pytest.skip("needs the outside data: set PARAPH_DATA")
    return folder


@pytest.fixture(scope="session")
def task2(data):
    return data / "svc2004" / "Task2"


@pytest.fixture(scope="session")
def postgres():
    from support.postgres import Postgres, programs

    if not programs():
        pytest.skip("needs Debian's postgresql")
    with Postgres("fsync=off") as server:  # its processes are killed, but the machine stays on
        yield server


@pytest.fixture
def url(postgres):
    return postgres.empty_database()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """For a test that a hub must pass on both: None, or the URL of an empty database."""
    return request.getfixturevalue("url") if request.param == "postgres" else None


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail tests that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _without_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _without_skip((yield), collector.config)


def _without_skip(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"not allowed to skip: {report.longrepr}"
    return report

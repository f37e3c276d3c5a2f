"""The system's Chromium."""

import shutil
from contextlib import contextmanager

import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
expect = playwright.expect
expect.set_options(timeout=30_000)


@contextmanager
def chromium(*options):
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        options = ["--disable-gpu", "--disable-quic", *options]
        yield driver.chromium.launch(executable_path=path, args=options)

"""The example page in real Chromium: another origin, the standard client, TLS, and no hub."""

import base64
import json
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from paraph.v1.terminal_pb2 import PlayRequest
from support.borderline import near_miss
from support.browser import chromium, expect
from support.daemon import eventually, genuine, paraph
from support.web import bridge

EXAMPLE = Path(__file__).parents[2] / "examples" / "web"


@contextmanager
def bank_site(folder):
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    with server:
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def trusting(certificate):
    key = x509.load_pem_x509_certificate(certificate.read_bytes()).public_key()
    digest = sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return f"--ignore-certificate-errors-spki-list={base64.b64encode(digest).decode()}"


def test_it_enrols_verifies_confirms_cancels_and_gets_a_pdf(terminal, bank, tmp_path):
    if not ((EXAMPLE / "node_modules").exists() and shutil.which("buf")):
        pytest.skip("needs buf, and `npm install` in examples/web")
    subprocess.run(["npm", "run", "build"], cwd=EXAMPLE, check=True, capture_output=True)
    site, folder = shutil.copytree(EXAMPLE / "dist", tmp_path / "site"), terminal.folder.parent
    terminal.enrol("probe")
    doubtful, tls = (
        near_miss(terminal, "probe"),
        ("--certificate", folder / "web.pem", "--key", folder / "web.key"),
    )

    def log_in(token):
        url = f"https://{address.replace('127.0.0.1', 'localhost')}"
        (site / "session.json").write_text(json.dumps({"terminal": url, "token": token}))

    def press(button, saying, *tokens):
        for token in tokens:
            terminal.counter().virtual.Play(PlayRequest(token=token))
        page.get_by_role("button", name=button).click()
        expect(page.locator("#said")).to_contain_text(saying)

    def visit(origin):
        page.goto(origin, wait_until="networkidle")
        page.locator("#subject").fill("ada")
        page.locator("#form").set_input_files(tmp_path / "form.pdf")

    with (
        bank_site(site) as origin,
        bank_site(site) as unlisted,
        bridge(terminal, bank, "--origin", origin, *tls) as address,
        chromium(trusting(folder / "web.pem")) as browser,
    ):
        page = browser.new_page()
        page.set_content("<h1>Loan agreement</h1>")
        page.pdf(path=tmp_path / "form.pdf")
        log_in(bank.token())
        visit(origin)
        press("Enrol", "Enrolled", *map(genuine, range(5)))
        press("Verify", "Sign on the pad")
        press("Cancel", "ancel")
        eventually(lambda: not terminal.status().pad.busy)
        press("Verify", "INCONCLUSIVE", doubtful)
        press("Save PDF", "failed_precondition")
        press("ID checked", "recorded")
        with page.expect_download() as download:
            press("Save PDF", "Saved")
        download.value.save_as(signed := tmp_path / "signed.pdf")
        checked = paraph("evidence", "check", signed, "--ca", folder / "ca.pem")
        assert (checked.status, "confirmed" in checked.out) == (0, True), checked
        press("Verify", "ACCEPTED", genuine(5))

        entries = len(terminal.audit())
        log_in(bank.token(age_s=400))
        press("Verify", "expired")
        log_in(bank.token(branch="south"))
        press("Verify", "another branch")
        log_in(bank.token())
        visit(unlisted)
        press("Enrol", "Failed to fetch")
        assert len(terminal.audit()) == entries

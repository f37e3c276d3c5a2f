"""Print the table of docs/web.md: python benchmarks/web.py"""

import ssl
import sys
import tempfile
import time
from collections.abc import Iterator
from http.client import HTTPResponse, HTTPSConnection
from pathlib import Path
from statistics import median
from typing import Any
from uuid import uuid4

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from paraph.signature.synthetic import SyntheticSigner
from paraph.v1 import terminal_pb2 as api
from paraph.v1 import web_pb2
from support.browser import chromium
from support.console import as_pointer, pen_samples, tap
from support.daemon import Hub, Terminal, genuine
from support.web import Bank, bridge, framed

ROUNDS, PDF_ROUNDS = 40, 7


class Page:
    """A Connect client on one TLS connection."""

    def __init__(self, address: str, authority: Path, bank: Bank) -> None:
        trust = ssl.create_default_context(cafile=authority)
        self._connection = HTTPSConnection(address.replace("127.0.0.1", "localhost"), context=trust)
        self._token = bank.token(life_s=3600)

    def post(self, method: str, body: bytes, kind: str = "application/proto") -> HTTPResponse:
        headers = {"Content-Type": kind, "Authorization": f"Bearer {self._token}"}
        self._connection.request("POST", f"/paraph.v1.{method}", body, headers)
        response = self._connection.getresponse()
        assert response.status == 200, response.read()
        return response

    def verify(self, request: api.VerifyRequest) -> Iterator[api.VerifyResponse]:
        body = framed(request.SerializeToString())
        response = self.post("TerminalService/Verify", body, "application/connect+proto")
        while (header := response.read(5))[0] == 0:
            yield api.VerifyResponse.FromString(response.read(int.from_bytes(header[1:])))
        response.read()


def verdict_ms(terminal: Terminal, events: Iterator[Any], attempt: int) -> float:
    pad = terminal.counter().virtual
    next(events)
    pad.MovePen(
        api.MovePenRequest(samples=pen_samples(as_pointer(SyntheticSigner(7).sign(attempt))))
    )
    next(events)
    time.sleep(0.05)
    began_s = time.perf_counter()
    pad.MovePen(api.MovePenRequest(samples=pen_samples(tap("ok"))))
    next(event for event in events if event.HasField("result"))
    took_s = time.perf_counter() - began_s
    list(events)
    terminal.manager.Unlock(api.UnlockRequest(subject="timed"))
    return took_s * 1000


def pdf_ms(terminal: Terminal, page: Page, pdf: bytes) -> float:
    """Both calls, without the signing between them."""
    began_s = time.perf_counter()
    body = page.post(
        "WebService/PreparePdf", web_pb2.PreparePdfRequest(pdf=pdf).SerializeToString()
    ).read()
    took_s = time.perf_counter() - began_s
    digest = web_pb2.PreparePdfResponse.FromString(body).document_sha256
    terminal.counter().virtual.Play(api.PlayRequest(token=genuine(0)))
    sign = api.SignRequest(request_id=str(uuid4()), document_sha256=digest)
    kind = "application/connect+proto"
    page.post("TerminalService/Sign", framed(sign.SerializeToString()), kind).read()
    request = web_pb2.GetSignedPdfRequest(request_id=sign.request_id, pdf=pdf)
    began_s = time.perf_counter()
    page.post("WebService/GetSignedPdf", request.SerializeToString()).read()
    return (took_s + time.perf_counter() - began_s) * 1000


def forms() -> dict[int, bytes]:
    sheet = f"<section style='break-after: page'>{'<p>I agree to these terms. ' * 25}</section>"
    with chromium() as browser:
        tab, made = browser.new_page(), {}
        for pages in (10, 200):
            tab.set_content(sheet * pages)
            made[pages] = tab.pdf()
    return made


def main(folder: Path) -> None:
    pdfs, bank, request = forms(), Bank(folder), api.VerifyRequest(subject="timed")
    with Terminal(folder / "north").init(failures_an_hour=100_000) as terminal:
        with Hub(folder / "hub").init().start() as hub:
            terminal.join(hub).start().sync().enrol("timed")
            hub.run("hub", "issue", "web", "web", "--host", "localhost", "--out", folder)
        tls = "--certificate", folder / "web.pem", "--key", folder / "web.key"
        with bridge(terminal, bank, *tls) as address:
            page, rows = Page(address, folder / "ca.pem", bank), dict[str, list[float]]()
            ways = {"on the socket": terminal.teller.Verify, "through `web`": page.verify}
            for attempt in range(ROUNDS):
                for turn, (name, verify) in enumerate(ways.items()):
                    took = verdict_ms(terminal, verify(request), 5 + 2 * attempt + turn)
                    rows.setdefault(f"From OK to the verdict, {name}", []).append(took)
            for pages, pdf in pdfs.items():
                name = f"Preparing and sealing a PDF of {pages} pages ({len(pdf) // 1024} KiB)"
                rows[name] = [pdf_ms(terminal, page, pdf) for _ in range(PDF_ROUNDS)]
    print("| What | Best | Median | Worst |\n|---|---|---|---|")
    for name, each in rows.items():
        print(f"| {name} | {min(each):.1f} ms | {median(each):.1f} ms | {max(each):.1f} ms |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

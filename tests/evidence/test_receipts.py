import getpass
import io
import re

import numpy as np
import pytest
from PIL import Image

from paraph import write_token
from paraph.signature.codec import decode_token
from paraph.v1 import terminal_pb2 as api
from support.daemon import forged, genuine, refused
from support.forked import Hub, Terminal


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    with Terminal(tmp_path_factory.mktemp("receipts") / "t").init().start() as terminal:
        terminal.enrol("ana")
        assert terminal.verdict("ana", genuine(5), request_id="good") == "accepted"
        yield terminal


def receipt(terminal, request_id, **more):
    return terminal.teller.GetReceipt(api.GetReceiptRequest(request_id=request_id, **more))


def attempts(terminal):
    return terminal.teller.ListAttempts(api.ListAttemptsRequest()).attempts


def test_a_png_is_transparent_and_its_fetching_is_audited(terminal):
    response = receipt(terminal, "good")
    alpha = np.asarray(Image.open(io.BytesIO(response.picture)).getchannel("A"))
    assert (response.media_type, alpha[0, 0], alpha.max()) == ("image/png", 0, 255)
    entry = terminal.audit()[-1].entry
    assert (entry.action, entry.actor, entry.request_id) == (
        "receipt",
        f"teller:local/{getpass.getuser()}",
        "good",
    )


def test_an_svgs_points_do_not_show_the_pens_speed(terminal):
    svg = receipt(terminal, "good", format=api.PICTURE_FORMAT_SVG).picture.decode()
    assert svg.count("stroke-width") == 1
    strokes = re.search(r' d="M(.*?)"', svg)[1].split("M")
    points = [np.array([p.split(",") for p in stroke.split()], float) for stroke in strokes]
    drawn = np.concatenate([np.hypot(*np.diff(each, axis=0).T) for each in points])
    token = decode_token(genuine(5))
    written = np.hypot(np.diff(token.x), np.diff(token.y))
    assert drawn.std() / drawn.mean() < 0.06 < 0.3 < written.std() / written.mean()


def test_only_a_recent_accepted_signature_has_one(terminal):
    terminal.verify("ana", forged(0), request_id="bad")
    with refused("FAILED_PRECONDITION", saying="only an accepted"):
        receipt(terminal, "bad")
    with refused("NOT_FOUND"):
        receipt(terminal, "unheard-of")
    with refused("INVALID_ARGUMENT"):
        receipt(terminal, "good", format=9)
    listed = attempts(terminal)
    assert (listed[0].request_id, listed[-1].request_id, listed[0].subject) == (
        "bad",
        "good",
        "ana",
    )


def test_verify_saves_a_receipt(terminal, tmp_path):
    def verify(token, name):
        write_token(decode_token(token), tmp_path / "ink.csv")
        return terminal.cli("verify", "ana", "--from", tmp_path / "ink.csv", "--receipt", name)

    before = len(attempts(terminal))
    assert "end in .png or .svg" in verify(genuine(6), tmp_path / "r.jpg").err
    assert "cannot be written" in verify(genuine(6), tmp_path / "absent/r.png").err
    assert len(attempts(terminal)) == before
    assert verify(genuine(6), tmp_path / "r.SVG").status == 0
    assert (tmp_path / "r.SVG").read_text().startswith("<svg")
    assert verify(forged(1), tmp_path / "no.png").status == 1
    assert not (tmp_path / "no.png").exists()


def test_an_erasure_takes_attempts_and_receipts_with_it(terminal, tmp_path):
    terminal.enrol("bo")
    terminal.verify("bo", genuine(5), request_id="erased")
    assert receipt(terminal, "erased").picture
    with Hub(tmp_path / "hub").init().start() as hub:
        terminal.join(hub).sync()
        hub.run("hub", "erase", "bo")
        terminal.sync()
    with refused("NOT_FOUND"):
        receipt(terminal, "erased")
    with refused("ALREADY_EXISTS", "request-id-reused"):
        terminal.verify("ana", genuine(9), request_id="erased")
    assert {each.subject for each in attempts(terminal)} == {"ana"}

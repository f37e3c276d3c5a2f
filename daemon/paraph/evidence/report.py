"""The examiner's report: one HTML file, with no script and nothing fetched."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

import numpy as np

from paraph import __version__
from paraph.audit_actions import Action
from paraph.evidence.comparison import USUAL_PERCENTILE, Pairing, Trace, differences, pair
from paraph.evidence.figures import GraphLine, InkFrame, graph, within_strokes
from paraph.evidence.markup import element, verbatim
from paraph.evidence.opening import Opened
from paraph.signature.fusion import LEVELS, MAX_WAYS
from paraph.signature.matcher import match
from paraph.signature.model import shipped_model
from paraph.signature.quality import capture_problem
from paraph.signature.template import build_template
from paraph.signature.token import Floats
from paraph.v1.common_pb2 import SecurityLevel

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_CHANNELS: dict[str, tuple[str, Callable[[Trace], Floats | None]]] = {
    "x-t": ("x (mm, rightward)", lambda trace: trace.place.real),
    "y-t": ("y (mm, upward)", lambda trace: -trace.place.imag),
    "p-t": ("pressure (0-1)", lambda trace: trace.pressure),
    "v-t": ("speed (mm/s)", lambda trace: trace.speed),
}
_UNITS = {"shape": "mm", "speed": "mm/s", "pressure": "of full scale"}
_TIME = "time (s)"
# Someone else's text cannot hold markup, so it cannot pass for either.
_SIGNS = {
    "maker": r"Signed by</th><td><bdi>(?!not checked<)",
    "document": r"Document</th><td><bdi>SHA-256 \w+; matches ",
}


def render(opened: Opened, signer: str | None, document: str | None) -> str:
    """`signer` is what `Trust` said, and `document` names a file already found to match."""
    title = f"Signature evidence {opened.record.name}"
    cautions = opened.record.cautions(signer)
    body = [element("h1", title)]
    if cautions:
        body.append(element("ul", *(element("li", each) for each in cautions), class_="cautions"))
    body.append(_table(_facts(opened, signer, document)))
    if opened.record.statement.action == Action.VERIFY:
        body += [*_text(opened), *_decision(opened)]
    body += _signatures(opened)
    body.append(element("p", f"Drawn by Paraph {__version__} from the record alone."))
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        element("style", (files(__package__) / "report.css").read_text()),
    )
    page = element("html", head, element("body", *body), lang="en")
    return f"<!doctype html>\n{tostring(page, 'unicode', method='html')}\n"


def checks_shown(page: str) -> set[str]:
    """What an earlier report says was checked."""
    return {check for check, sign in _SIGNS.items() if re.search(sign, page)}


def _facts(opened: Opened, signer: str | None, document: str | None) -> dict[str, str]:
    record, statement, content = opened.record, opened.record.statement, opened.content
    at = datetime.fromtimestamp(min(max(statement.at.unix_ms / 1000, 0), 2**37), UTC)
    compared = f"matches {document}" if document else "not compared with a file"
    digest = statement.document_sha256.hex()
    return {
        "Subject": content.subject,
        "Action": f"{statement.action}, asked for by {content.actor}",
        "Outcome": statement.outcome,
        "Time": f"{at:%Y-%m-%d %H:%M:%S} UTC, by the terminal's clock",
        "Request": statement.request_id or "none",
        "Document": f"SHA-256 {digest}; {compared}" if digest else "none",
        "Signed by": signer or "not checked",
        "Terminal": f"{record.terminal_id}, audit entry {statement.sequence}",
        "Pad": f"{content.pad_model}; {content.lost_reports} pen reports lost",
        "Record": f"SHA-256 {record.sha256.hex()}",
    }


def _text(opened: Opened) -> Iterator[Element]:
    yield element("h2", "The text")
    if not opened.content.text:
        yield element("p", "The request had no text.")
        return
    shown = opened.record.statement.text_displayed
    yield element("p", "The pad showed all of this:" if shown else "The pad did not show this:")
    yield element("blockquote", verbatim(opened.content.text))


def _decision(opened: Opened) -> Iterator[Element]:
    yield element("h2", "The decision")
    if not opened.content.HasField("judgement"):
        yield element("p", "The signature was not scored: it was a poor capture, or a copy.")
        return
    judgement = opened.content.judgement
    name = next((n for n, v in SecurityLevel.items() if v == judgement.level), "unknown")
    level = name.rpartition("_")[2].lower()
    ways, first = judgement.ways, "none: this signature was judged alone"
    if judgement.first_accept_below:
        first = (
            f"distance {judgement.first_distance:.4g}, against {judgement.first_accept_below:.4g}; "
            "the two were judged together, and its ink is in this request's earlier record"
        )
    aspects = sorted(judgement.aspects.items(), key=lambda item: (-item[1], item[0]))
    yield _table(
        {
            "Distance": f"{judgement.distance:.4g} (lower is more alike)",
            "Accepted below": f"{judgement.accept_below:.4g}",
            "Rejected above": f"{judgement.reject_above:.4g}",
            "Security level": level,
            "Earlier failures": f"{judgement.earlier_failures} in a row",
            "Ways of signing": f"{ways}, of which the nearest is shown" if ways > 1 else "1",
            "Near miss before it": first,
            "Model version": judgement.model_version,
            "Computed again": _computed_again(opened, level),
            "Disagreement": ", ".join(f"{name} {amount:.1f}" for name, amount in aspects)
            + " (standard deviations beyond a usual genuine signature)",
            "Pressure": "compared" if "pressure" in judgement.aspects else "not compared",
        }
    )


def _computed_again(opened: Opened, level: str) -> str:
    judgement = opened.content.judgement
    model = shipped_model(judgement.model_version)
    if not (opened.token and model):
        return "no: this release does not ship that model"
    template = build_template(opened.enrolled, adapted=opened.adapted, model=model, check=False)
    result, ways = match(template, opened.token), judgement.ways or 1
    if level not in LEVELS or ways > MAX_WAYS:
        return f"{result.distance:.4g}, from the ink in this record"
    first = None
    if limit := judgement.first_accept_below:
        first = replace(
            result, distance=judgement.first_distance, accept_below=limit, near_miss=True
        )
    failures = judgement.earlier_failures
    result = match(template, opened.token, level=level, failures=failures, ways=ways, first=first)
    return (
        f"{result.distance:.4g}, from the ink in this record: {result.verdict}, "
        f"with a threshold of {result.accept_below:.4g}"
    )


def _signatures(opened: Opened) -> Iterator[Element]:
    references = {
        f"{kind} {number}": Trace(token)
        for kind, tokens in (("Enrolled", opened.enrolled), ("Added later", opened.adapted))
        for number, token in enumerate(tokens, 1)
        if token.pen_down.any()
    }
    traces = list(references.values())
    questioned = Trace(opened.token) if opened.token and opened.token.pen_down.any() else None
    if not (traces or questioned):
        return
    frame = InkFrame([*traces, questioned] if questioned else traces)
    pairings = []
    if questioned:
        yield from _ink(frame, questioned, traces)
        if not capture_problem(questioned.token):
            pairings = [pair(reference, questioned) for reference in traces]
    yield element("h2", "The references, as they stood")
    sheets = (frame.ink(f"{name}: {_summary(each)}", each) for name, each in references.items())
    yield element("div", *sheets, class_="figures small")
    yield from _graphs(questioned, traces, pairings)
    if questioned and pairings:
        yield from _warping(questioned, pairings)
        yield from _disagreement(frame, questioned, pairings)


def _ink(frame: InkFrame, trace: Trace, references: Sequence[Trace]) -> Iterator[Element]:
    speeds = np.concatenate([each.speed for each in (trace, *references)])
    fastest = max(float(np.ceil(np.percentile(speeds, 98) / 10) * 10), 10)
    yield element("h2", f"The questioned signature: {_summary(trace)}")
    yield _figures(
        frame.coloured_ink("Coloured by speed", trace, trace.speed, fastest, "mm/s"),
        element("p", "No pressure was recorded.")
        if trace.pressure is None
        else frame.coloured_ink("Coloured by pressure", trace, trace.pressure, 1, "(full scale)"),
    )


def _graphs(
    questioned: Trace | None, references: Sequence[Trace], pairings: Sequence[Pairing]
) -> Iterator[Element]:
    yield element("h2", "Over time")
    yield element("p", "References are blue, and a questioned signature red. Gaps are pen lifts.")
    for name, (label, channel) in _CHANNELS.items():
        written, aligned = [], []
        for trace in (*references, questioned):
            if trace and (values := channel(trace)) is not None:
                style = "questioned" if trace is questioned else "reference"
                written.append(GraphLine(trace.t_s, values, style, within_strokes(trace)))
        if questioned and channel(questioned) is not None:
            for reference, _, partner in pairings:
                if (values := channel(reference)) is not None:
                    aligned.append(written[-1]._replace(y=values[partner], style="reference"))
        figures = [graph(f"{name}, as written", written, _TIME, label)] if written else []
        if aligned:
            caption = f"{name}, with the references aligned to it"
            figures.append(graph(caption, [*aligned, written[-1]], _TIME, label))
        yield _figures(*figures)


def _warping(questioned: Trace, pairings: Sequence[Pairing]) -> Iterator[Element]:
    lines = [
        GraphLine(questioned.t_s[path[:, 1]], reference.t_s[path[:, 0]], "reference")
        for reference, path, _ in pairings
    ]
    ends = questioned.t_s[[0, -1]]
    lines.append(GraphLine(ends, ends, "limit"))
    yield element("h2", "The warping path")
    yield _figures(
        graph("One path a reference", lines, "questioned (s)", "reference (s)", height=300),
        element(
            "p",
            "Each path pairs moments of the questioned signature with moments of a reference, as "
            "the matcher does. Along the dashed line both are written at the same pace. Where a "
            "path is flatter, the questioned signature is slower; where steeper, faster.",
        ),
    )


def _disagreement(frame: InkFrame, trace: Trace, pairings: Sequence[Pairing]) -> Iterator[Element]:
    yield element("h2", "Where they disagree")
    yield element(
        "p",
        "The median difference from the aligned references. Compared with one another in the same "
        f"way, the references stay below the dashed line {USUAL_PERCENTILE}% of the time. Ink "
        "beyond it is marked. This is an aid to the eye, and played no part in the decision.",
    )
    for aspect, (amount, usual) in differences(pairings, trace).items():
        beyond, ends = amount > usual, trace.t_s[[0, -1]]
        lines = [
            GraphLine(ends, np.zeros(2), "grid"),
            GraphLine(ends, np.full(2, usual), "limit"),
            GraphLine(trace.t_s, amount, "questioned", within_strokes(trace)),
        ]
        share = f"{aspect.capitalize()}: unusual for {beyond.mean():.0%} of the writing"
        yield _figures(
            frame.ink(share, trace, beyond),
            graph(f"Difference in {aspect}", lines, _TIME, _UNITS[aspect]),
        )


def _summary(trace: Trace) -> str:
    strokes = int(trace.token.stroke_start.sum())
    return f"{trace.t_s[-1]:.2f} s, {strokes} stroke{'s' * (strokes != 1)}"


def _figures(*figures: Element) -> Element:
    return element("div", *figures, class_="figures")


def _table(rows: Mapping[str, str]) -> Element:
    return element(
        "table",
        *(
            element("tr", element("th", name, scope="row"), element("td", verbatim(value)))
            for name, value in rows.items()
        ),
    )

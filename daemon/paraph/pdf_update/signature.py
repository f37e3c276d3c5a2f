"""The update that fills one signature field (ISO 32000-1, 12.8)."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any, NamedTuple

from paraph.pdf_update.appearance import appearance
from paraph.pdf_update.backdrop import over_backdrop
from paraph.pdf_update.document import Document
from paraph.pdf_update.form import NEW_FIELD_SIZE, Form
from paraph.pdf_update.revision import Revision
from paraph.pdf_update.syntax import Ref, Stream, string
from paraph.signature.token import Floats

SEAL_KEY = "Paraph_Seal"  # in the signature's dictionary
SEAL_FORMAT = 1

_BYTE_RANGE = b"[0 %-10d %-10d %-10d]"
_PRINTED_AND_LOCKED = 4 | 128
_SIGNED_AND_APPEND_ONLY = 3


class Statement(NamedTuple):
    """All that a seal says. `endorsement` is the evidence key's signature over the document key."""

    strokes: Sequence[Floats]
    caption: Sequence[str]
    reason: str
    at: datetime
    evidence: Mapping[str, bytes]  # by file name
    endorsement: bytes
    certificates: Sequence[bytes]


class SealPlan:
    """What signing this PDF will take. All that can be refused is refused here."""

    def __init__(self, pdf: bytes, field: str) -> None:
        self.document = Document(pdf)
        form = Form(self.document)
        self.slot, self.values = form.slot(field), form.values_to_draw()
        self.already_signed = bool(form.signed)
        self.dangling = self.document.dangling()


def signature_update(
    plan: SealPlan, place: tuple[float, float], statement: Statement, gap: int
) -> tuple[bytes, bytes]:
    """What goes before and after the `gap` hex digits of the signature's value."""
    document, slot = plan.document, plan.slot
    revision, blank_range = Revision(document, plan.dangling), _BYTE_RANGE % (0, 0, 0)
    # It is written first, so that nothing copied from the document is taken for its blanks.
    signature: dict[str, Any] = {"ByteRange": blank_range, "Contents": b"<%s>" % (b"0" * gap)}
    value = revision.add(signature)
    files = [_attach(revision, name, data) for name, data in statement.evidence.items()]
    signature |= {
        "Type": "Sig",
        "Filter": "Adobe.PPKLite",
        "SubFilter": "ETSI.CAdES.detached",
        "M": statement.at.strftime("(D:%Y%m%d%H%M%SZ)").encode(),
        "Reason": string(statement.reason),
        SEAL_KEY: {
            "Format": SEAL_FORMAT,
            "DocumentLength": len(document.data),
            "Evidence": files,
            "Certificates": [string(sha256(each).digest()) for each in statement.certificates],
            "Endorsement": string(statement.endorsement),
        },
    }
    box = slot.box or slot.page.place(*place, *NEW_FIELD_SIZE)
    drawn = appearance(
        statement.strokes, statement.caption, box, slot.page.quarter_turns, framed=not slot.box
    )
    drawn.entries["AF"] = files
    if slot.widget:
        drawn = over_backdrop(document, revision, slot.widget, box, drawn)
    shown = {"N": revision.add(drawn)}
    if slot.field and slot.widget:
        revision.edit(slot.field)["V"] = value
        revision.edit(slot.widget)["AP"] = shown
        if lock := document.dictionary(document.dictionary(slot.field).get("Lock")):
            signature["Reference"] = [_field_lock(document, lock)]
        _update_form(document, revision, None)
    else:
        widget = {"Type": "Annot", "Subtype": "Widget", "F": _PRINTED_AND_LOCKED, "AP": shown}
        field = {"FT": "Sig", "T": string(slot.name), "V": value}
        added = revision.add(widget | field | {"P": slot.page.ref, "Rect": list(box)})
        page = revision.edit(slot.page.ref)
        page["Annots"] = [*document.array(page.get("Annots")), added]  # pages may share an array
        _update_form(document, revision, added)
    for ref, look in plan.values.items():
        change = {"AS": look} if isinstance(look, str) else {"AP": {"N": revision.add(look)}}
        revision.edit(ref).update(change)

    update = revision.write()
    start = update.index(signature["Contents"])
    end, offset = start + gap + 2, len(document.data)
    byte_range = _BYTE_RANGE % (offset + start, offset + end, len(update) - end)
    return update[: start + 1].replace(blank_range, byte_range), update[end - 1 :]


def _attach(revision: Revision, name: str, data: bytes) -> Ref:
    """As an associated file. A new entry among the attachments would void earlier signatures."""
    file = revision.add(
        Stream({"Type": "EmbeddedFile", "Subtype": "application/octet-stream"}, data)
    )
    names = {"F": string(name), "UF": string(name)}
    return revision.add({"Type": "Filespec", "AFRelationship": "Data", "EF": {"F": file}} | names)


def _field_lock(document: Document, lock: dict[str, Any]) -> dict[str, Any]:
    """The form's author has said which fields this signature freezes."""
    stated = {key: lock[key] for key in ("Action", "Fields", "P") if key in lock}
    return {
        "Type": "SigRef",
        "TransformMethod": "FieldMDP",
        "TransformParams": stated | {"Type": "TransformParams", "V": "1.2"},
        "Data": document.trailer["Root"],
    }


def _update_form(document: Document, revision: Revision, added: Ref | None) -> None:
    held = document.catalog.get("AcroForm")
    form = dict(document.dictionary(held))
    form["SigFlags"] = _SIGNED_AND_APPEND_ONLY
    form.pop("NeedAppearances", None)
    fields = form.get("Fields")
    if added and isinstance(fields, Ref) and isinstance(document.resolve(fields), list):
        revision.edit(fields).append(added)
    elif added:
        form["Fields"] = [*document.array(fields), added]
    if form == document.dictionary(held):
        return
    if isinstance(held, Ref) and document.dictionary(held):
        revision.edit(held).update(form)
    else:
        revision.edit(document.trailer["Root"])["AcroForm"] = form if held else revision.add(form)

"""Unicode's bidirectional algorithm, by FriBiDi, with every number kept in its written order."""

import ctypes
import re
import unicodedata
from functools import cache

_LEFT_TO_RIGHT, _RIGHT_TO_LEFT = 0x110, 0x111  # FRIBIDI_PAR_LTR and FRIBIDI_PAR_RTL
_RIGHT_TO_LEFT_LANGUAGES = {"ar", "ckb", "dv", "fa", "he", "ps", "sd", "syr", "ug", "ur", "yi"}
_DIGIT = "[0-9\u0660-\u0669\u06f0-\u06f9\uff10-\uff19]"
_NARROW = "[\xa0\u2000-\u200a\u202f\u205f]*"
_BETWEEN = rf"[^\w ()\[\]{{}}]+|_|{_NARROW} {_NARROW}| [*• ]*[*•] ?"
_BEFORE = r"(?<!\w)[-+−](?=[0-9])|[*•.]{2,20} ?|…|(?<![\w.,])[.,]"
# Left to itself, the algorithm shows "1 250,00" inside Arabic as "250,00 1".
NUMBER = re.compile(f"(?:{_BEFORE})?{_DIGIT}(?:(?:{_BETWEEN})?{_DIGIT})*")


def runs_right_to_left(paragraph: str, language: str) -> bool:
    """As its first letter does, unless it is in such a language and opens with a foreign word."""
    classes = map(unicodedata.bidirectional, paragraph)
    letters = [each != "L" for each in classes if each in ("L", "R", "AL")]
    expected = language.lower().partition("-")[0] in _RIGHT_TO_LEFT_LANGUAGES
    return any(letters if expected else letters[:1])


def levels(paragraph: str, right_to_left: bool) -> list[int]:
    """Each character's embedding level. An odd one runs right to left."""
    stand_in = NUMBER.sub(lambda number: "0" * len(number[0]), paragraph)
    count, fribidi = len(stand_in), _fribidi()
    words = ctypes.c_uint32 * count
    text, types, brackets = words(*map(ord, stand_in)), words(), words()
    base = ctypes.c_uint32(_RIGHT_TO_LEFT if right_to_left else _LEFT_TO_RIGHT)
    found = (ctypes.c_int8 * count)()
    fribidi.fribidi_get_bidi_types(text, count, types)
    fribidi.fribidi_get_bracket_types(text, count, types, brackets)
    resolve = fribidi.fribidi_get_par_embedding_levels_ex
    resolve.restype = ctypes.c_int8
    if not resolve(types, brackets, count, ctypes.byref(base), found):
        raise MemoryError
    return list(found)


def visual_order(run_levels: list[int]) -> list[int]:
    """The indices of a line's runs, from left to right: the algorithm's rule L2."""
    order = list(range(len(run_levels)))
    for level in range(max(run_levels, default=0), 0, -1):
        start = 0
        for end in range(len(order) + 1):
            if end == len(order) or run_levels[order[end]] < level:
                order[start:end] = reversed(order[start:end])
                start = end + 1
    return order


@cache
def _fribidi() -> ctypes.CDLL:
    return ctypes.CDLL("libfribidi.so.0")

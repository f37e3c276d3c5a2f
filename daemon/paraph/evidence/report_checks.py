"""What an examiner's report says was checked, read from its table of facts."""

import re

# Someone else's text cannot hold markup, so it cannot pass for either.
_SIGNS = {
    "maker": r"Signed by</th><td><bdi>(?!not checked<)",
    "document": r"Document</th><td><bdi>SHA-256 \w+; matches ",
}


def checks_shown(page: str) -> set[str]:
    return {check for check, sign in _SIGNS.items() if re.search(sign, page)}

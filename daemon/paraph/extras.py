"""The optional parts of an installation."""

from importlib.util import find_spec

from paraph.errors import NotReady

_MODULES = {
    "console": ("aiohttp",),
    "lab": ("sklearn", "pywt", "matplotlib"),
    "paper": ("skimage", "scipy", "sklearn", "pypdfium2"),
}


def require_extra(name: str) -> None:
    if not all(map(find_spec, _MODULES[name])):
        raise NotReady(
            f"this needs the `{name}` extra, which is not installed",
            f"in Paraph's source folder, run `pip install '.[{name}]'` in Paraph's environment",
        )

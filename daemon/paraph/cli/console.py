"""Serve the teller's page on this machine, and print its address."""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from paraph.cli import DONE
from paraph.cli._output import add_level
from paraph.errors import InputError, NotReady
from paraph.folder import TERMINAL_CONFIG, require


class Serve(Protocol):
    def __call__(self, folder: Path, port: int, level: str, *, open_browser: bool) -> None: ...


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_port(parser)
    add_level(parser)
    parser.add_argument("--open", action="store_true", help="open it, if there is a display")


def add_port(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, default=0, help="the page's port on 127.0.0.1 (default: any free one)"
    )


def run(args: argparse.Namespace) -> int:
    serve = load_console()
    if args.terminal:
        raise InputError("the console runs on the terminal itself, not through a hub")
    require(args.dir, TERMINAL_CONFIG)
    serve(args.dir, args.port, args.level, open_browser=args.open)
    return DONE


def load_console() -> Serve:
    if find_spec("aiohttp") is None:
        raise NotReady(
            "the console is an optional extra",
            "in Paraph's source folder, "
            "run `pip install '.[console]'` in the environment that has Paraph",
        )
    from paraph.console.launch import serve

    return serve

"""Run the terminal's daemon."""

import argparse

from paraph.cli import DONE
from paraph.folder import TERMINAL_CONFIG


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    from paraph.cli._serving import serve
    from paraph.service.malloc_tuning import settle
    from paraph.terminal.daemon import running

    settle()
    serve(args.dir, TERMINAL_CONFIG, running)
    return DONE

"""Set up, run and manage the central server."""

import argparse

from paraph.cli import _hub_duplicates, _hub_fleet, _hub_folder, _hub_retention, _hub_subjects
from paraph.cli._output import add_actions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    groups = (_hub_folder, _hub_fleet, _hub_subjects, _hub_retention, _hub_duplicates)
    parsers = add_actions(parser, *(action for group in groups for action in group.ACTIONS))
    for group in groups:
        group.declare(parsers)


def run(args: argparse.Namespace) -> int:
    status: int = args.action(args)
    return status

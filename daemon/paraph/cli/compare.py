"""Print the distance between two signature files, and draw how they align.

A is the reference and B the questioned signature. One reference is too few for a verdict.
"""

import argparse
from pathlib import Path

from paraph.cli._arguments import add_flip_y, add_json, refuse_overwriting
from paraph.cli._output import report
from paraph.exports import write_private


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="A", type=Path)
    parser.add_argument("questioned", metavar="B", type=Path)
    parser.add_argument(
        "-o", "--out", type=Path, metavar="PICTURE", help="also draw both, as .png or .svg"
    )
    add_json(parser)
    add_flip_y(parser)


def run(args: argparse.Namespace) -> None:
    from paraph import build_template, match
    from paraph.formats import read_token
    from paraph.render.alignment import path_as_text, picture
    from paraph.signature.measures import alignment

    paths = args.reference, args.questioned
    a, b = (read_token(path, flip_y=args.flip_y) for path in paths)
    distance, pairs = match(build_template([a]), b).distance, alignment(a, b)
    if args.out:
        refuse_overwriting(args.out, *paths)
        write_private(args.out, picture(a, b, pairs, args.out.suffix))
    text = f"distance {distance:.3f} (lower is more alike)\n\n{path_as_text(a, b, pairs)}"
    report(args, {"distance": distance, "path": pairs.tolist()}, text.splitlines())

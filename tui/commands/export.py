"""Turn a saved result into a table, a figure or a web page. Needs no model."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path

from thinkin.data.errors import InputError


def _positions(text: str) -> tuple[int | None, ...]:
    if not (match := re.fullmatch(r"(-?\d+)?:(-?\d+)?", text)):
        raise ArgumentTypeError("write it as A:B, such as 10:20 or 10:")
    return tuple(None if end is None else int(end) for end in match.groups())


def _layer(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+)(a?)", text)):
        raise ArgumentTypeError("give a layer, such as 20 or 20a")
    return int(match[1]) - (0.5 if match[2] else 0)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a result saved by lens or study")
    add("-o", "--output", required=True, metavar="OUT", help=".csv .svg .png .pdf .html")
    add("--colour", metavar="MEASURE", help="entropy, probability, kl, next-rank, language, …")
    add("--from-layer", type=_layer, default=0, metavar="N", help="leave out the layers below N")
    add(
        "--positions",
        type=_positions,
        default=(),
        metavar="A:B",
        help="positions from A up to but not B, counted from 0; --positions=-8: is the last 8",
    )


def run(args: Namespace) -> None:
    from thinkin.core.export import Window, export, format_of
    from thinkin.core.export.spreadsheet import EXCEL_ROWS
    from thinkin.core.results.documents import open_result
    from thinkin.core.results.grid import Grid
    from thinkin.core.results.output import OutputFile

    output = OutputFile(args.output, [args.file])
    suffix = format_of(output.path)
    runs = open_result(args.file)
    if not isinstance(runs[0], Grid) and (args.colour or args.positions):
        raise InputError("A study has no heatmap. Leave out --colour and --positions.")
    window = Window(args.from_layer, *args.positions)
    output.save(runs, write=partial(export, colouring=args.colour, window=window))
    if suffix == ".csv" and not output.is_stream:
        with output.path.open("rb") as table:
            rows = sum(1 for _ in table)
        if rows > EXCEL_ROWS:
            print(
                f"The table has {rows:,} rows and Excel opens only {EXCEL_ROWS:,}. "
                "Read it with a script, or export a part of the result.",
                file=sys.stderr,
            )

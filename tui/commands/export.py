"""Runs `thinkin export`."""

import sys
from argparse import Namespace
from functools import partial

from thinkin.core.export import export, format_of
from thinkin.core.export.spreadsheet import EXCEL_ROWS
from thinkin.core.present.window import Window
from thinkin.core.results.documents import open_result
from thinkin.core.results.grid import Grid
from thinkin.core.results.output import OutputFile
from thinkin.data.errors import InputError


def run(args: Namespace) -> None:
    output = OutputFile(args.output, [args.file])
    suffix = format_of(output.path)
    runs = open_result(args.file)
    if not isinstance(runs[0], Grid) and (args.colour or args.positions):
        raise InputError("This result has no heatmap. Leave out --colour and --positions.")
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

"""A grid as a page of text, for the `lens` command."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.console import Console
from rich.text import Text

from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import LANGUAGE, check_colouring, contributions
from thinkin.core.results.run import Run
from thinkin.core.results.summary import grid_curves
from thinkin.core.support.text import layer_label, printable, probability, token_label
from thinkin.tui.draw.chart import Chart, series_of
from thinkin.tui.draw.colours import Ink
from thinkin.tui.draw.heat import Heat
from thinkin.tui.draw.labels import bar, fit_token
from thinkin.tui.draw.summary import grid_summary_lines

_CELL = 10


def describe_run(run: Run) -> str:
    return printable(" · ".join(filter(None, (run.model, run.quantize or run.dtype, run.device))))


def print_grids(grids: Sequence[Grid], console: Console, colouring: str | None = None) -> None:
    for grid in grids:
        chosen = colouring or (LANGUAGE if grid.languages else "entropy")
        for line in _page(grid, chosen, Ink.of(console), console.width):
            console.print(line, no_wrap=True, overflow="ellipsis")
    check_colouring(grids, colouring or "entropy")  # last, so that a wrong pin costs no result


def _page(grid: Grid, colouring: str, ink: Ink, width: int) -> Iterator[Text]:
    heat, count = Heat(grid, colouring, ink), len(grid.tokens)
    shown = range(count)[-max((width - 6) // _CELL, 1) :]
    lens = "" if grid.lens == "logit" else printable(f" · {grid.lens} lens")
    yield Text(describe_run(grid) + lens, "bold")
    if len(shown) < count:
        yield Text(f"The last {len(shown)} of {count} positions; --json has them all.", "dim")
    yield Text(
        "layer " + "".join(fit_token(grid.tokens[p], _CELL - 1) + " " for p in shown), "bold"
    )
    for row in reversed(range(len(grid.layers))):
        cells = (heat.cell(row, position, _CELL) for position in shown)
        yield Text.assemble((f"{layer_label(grid.layers[row]):>5} ", "dim"), *cells)
    yield Text.assemble("      ", heat.legend, "\n")

    yield Text("Next token", "bold")
    for token, chance in zip(grid.top_ids[-1, -1].tolist(), grid.top_probs[-1, -1], strict=True):
        yield Text(
            f"{fit_token(grid.vocabulary[token], 16)} {probability(chance)} {bar(chance, 20)}"
        )
    for token, track in grid.pins.items():
        yield Text(f"\nPinned {token_label(grid.vocabulary[token])} at the last position", "bold")
        yield Text(f"{probability(np.exp(track.logprob[-1, -1]))}, rank {track.rank[-1, -1]:,}")
        curve = series_of({token_label(grid.vocabulary[token]): np.exp(track.logprob[:, -1])})
        yield from Chart(grid.layers, curve, 6, ink).lines(min(width, 80))
        if len(added := contributions(grid, token, -1)):
            yield Text("block  attention    MLP  (added to its log-probability)", "dim")
            for block, (attention, mlp) in reversed(list(enumerate(added, start=1))):
                yield Text(f"{block:>5} {attention:>+10.2f} {mlp:>+6.2f}")
    if curves := grid_curves(grid):
        yield Text("\nWords" if grid.words else "\nLanguages at the last position", "bold")
        yield from Chart(grid.layers, series_of(curves), 12, ink).lines(min(width, 80))
        yield from grid_summary_lines(grid, min(width, 80))
    yield Text()

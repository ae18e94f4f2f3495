"""Presents grids: a heatmap for each, then their curves."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from thinkin.core.present.blocks import (
    Block,
    Chart,
    Heatmap,
    Page,
    Panel,
    PanelGrid,
    Paragraph,
    Table,
)
from thinkin.core.present.captions import model_title, probe_remarks, provenance
from thinkin.core.present.cell import MAX_LISTED_TOKENS, cell_figures, cell_lines, top_tokens
from thinkin.core.present.grid_rows import GRID_COLUMNS, grid_rows
from thinkin.core.present.kind import ResultKind
from thinkin.core.present.remarks import GRID_TERMS, grid_remarks, takeover
from thinkin.core.present.shading import shading_of
from thinkin.core.present.summary import summary_table
from thinkin.core.present.window import WHOLE, Selection, Window
from thinkin.core.probes.probe import LOGIT
from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import series_in
from thinkin.core.results.run import Array
from thinkin.core.results.study import Curve
from thinkin.core.results.summary import contributions, grid_curves, grid_summary
from thinkin.core.support.text import probability, token_label
from thinkin.data.languages import english_name

_PROMPT_CHARACTERS = 300


def heatmap_of(grid: Grid, selection: Selection, title: str = "") -> Heatmap:
    return Heatmap(
        grid.layers,
        grid.tokens,
        range(len(grid.layers))[selection.window.rows(grid)],
        selection.window.positions(grid),
        shading_of(grid, selection.colouring),
        lambda row, position: grid.vocabulary[int(grid.top_ids[row, position, 0])],
        partial(cell_lines, grid, series_in(grid)),
        grid.generated,
        title,
    )


def pin_curves(grid: Grid, position: int) -> dict[str, Array]:
    """Keyed by their text, to look the same for every model, unless two ids share one."""
    labels = {token: f"•{token_label(grid.vocabulary[token])}" for token in grid.pins}
    if len({*labels.values()}) < len(labels):
        labels = {token: f"{label} ({token})" for token, label in labels.items()}
    return {labels[token]: np.exp(track.logprob[:, position]) for token, track in grid.pins.items()}


def grid_panels(
    grid: Grid, title: str = "", window: Window = WHOLE, target: str | None = None
) -> dict[str, Panel]:
    """Of `words`, `languages` and `pins`, those that the grid has. The first has any summary."""
    rows, position = window.rows(grid), window.positions(grid)[-1]
    place = f"after {token_label(grid.tokens[position])} (position {position:,})"

    def panel(
        subtitle: str, quantity: str, lines: Mapping[str, Array], name: Callable[[str], str]
    ) -> Panel:
        curves = {label: Curve.exact(values[rows]) for label, values in lines.items()}
        chart = Chart(quantity, grid.layers[rows], curves, {label: name(label) for label in lines})
        return Panel(title, subtitle, [chart], about=(title, ""))

    panels = {}
    if words := {label: f"{label} {word.typed}" for label, word in grid.words.items()}:
        curves = grid_curves(grid)
        panels["words"] = panel(
            "Words after the prompt", "word probability", curves, words.__getitem__
        )
    if shares := {code: share[:, position] for code, share in grid.languages.items()}:
        panels["languages"] = panel(
            f"Languages {place}", "share of the distribution", shares, english_name
        )
    if summed_up := next(iter(panels), None):
        panels[summed_up] = _with_summary(panels[summed_up], grid, position, target)
    if pins := pin_curves(grid, position):
        panels["pins"] = panel(f"Pinned tokens {place}", "pinned probability", pins, str)
    return panels


def _with_summary(panel: Panel, grid: Grid, position: int, target: str | None) -> Panel:
    summary, curves = grid_summary(grid, target, position), grid_curves(grid, position)
    more = {"last layer": [probability(curve[-1]) for curve in curves.values()]}
    if any(own.peak_spelling for own in summary.languages.values()):
        more["peaks as"] = [token_label(own.peak_spelling) for own in summary.languages.values()]
    names = panel.charts[0].names if grid.words else {code: code for code in curves}
    return dataclasses.replace(
        panel,
        table=summary_table(summary, names, more),
        conclusion=takeover(summary),
        remarks=list(grid_remarks(grid, summary)),
    )


def grid_figure(
    grids: Sequence[Grid],
    selections: Sequence[Selection],
    panels_of: Callable[[Grid, str, Window], Mapping[str, Panel]] = grid_panels,
    notes_of: Callable[[Grid], Iterable[str]] = lambda _: (),
) -> Iterator[Block]:
    """Each grid has its own selection, since models differ in depth."""
    rows: dict[str, list[Panel]] = {}
    prompt = None
    for grid, selection in zip(grids, selections, strict=True):
        if grid.prompt != prompt:
            prompt = grid.prompt
            yield Paragraph(f"Prompt: {_ending(prompt)}", "body")
        yield Paragraph(title := model_title(grid, grids), "heading")
        notes = [*notes_of(grid), *probe_remarks(grid), *selection.window.omissions(grid)]
        if grid.generated:
            notes.append(f"The last {grid.generated} tokens are the model's continuation.")
        if notes:
            yield Paragraph(" ".join(notes))
        yield heatmap_of(grid, selection, title)
        for kind, panel in panels_of(grid, title, selection.window).items():
            rows.setdefault(kind if len(grids) > 1 else "", []).append(panel)
    yield PanelGrid(list(rows.values()))


def _ending(prompt: str) -> str:
    if (cut := len(prompt) - _PROMPT_CHARACTERS) <= 0:
        return prompt
    return f"(after {cut:,} more characters) …{prompt[cut:]}"


def _last_position(grid: Grid, prefix: str) -> Iterator[Table]:
    top = top_tokens(grid, -1, -1)
    rows = [(token_label(grid.vocabulary[token]), probability(chance)) for token, chance in top]
    yield Table((), rows, f"{prefix}Next token", bars=[chance for _, chance in top])
    for (_, token), standing in cell_figures(grid, -1, len(grid.tokens) - 1).tokens.items():
        title = f"{prefix}Pinned {token_label(grid.vocabulary[token])} at the end: {standing}"
        added = enumerate(contributions(grid, token, -1).tolist(), start=1)
        blocks = [(str(n), f"{attention:+.2f}", f"{mlp:+.2f}") for n, (attention, mlp) in added]
        columns = "block", "attention adds", "MLP adds (nats)"
        yield Table(columns if blocks else (), blocks[::-1], title)


def _page(grids: Sequence[Grid], selection: Selection) -> Page:
    prefixes = [f"{model_title(grid, grids)}: " if len(grids) > 1 else "" for grid in grids]
    details = [Paragraph(GRID_TERMS)] if any(g.words or g.languages for g in grids) else []
    if any(grid.top_ids.shape[2] > MAX_LISTED_TOKENS for grid in grids):
        details.append(
            Paragraph(f"A cell lists its top {MAX_LISTED_TOKENS}. The CSV has the rest.")
        )
    details += (Paragraph(text, "verbatim") for text in dict.fromkeys(g.prompt for g in grids))
    return Page(
        "Logit lens" if all(grid.lens == LOGIT for grid in grids) else "Lens",
        list(grid_figure(grids, [selection] * len(grids))),
        [table for pair in zip(grids, prefixes, strict=True) for table in _last_position(*pair)],
        details,
        footnotes=list(map(provenance, grids)),
    )


GRIDS = ResultKind(Grid, _page, GRID_COLUMNS, grid_rows)

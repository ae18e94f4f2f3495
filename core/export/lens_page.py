"""The web page of a lens result: the figure, and every cell with its details on hover."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import exp
from xml.etree.ElementTree import Element

from thinkin.core.export import page
from thinkin.core.export.canvas import Drawing
from thinkin.core.export.colouring import cell_colours
from thinkin.core.export.heatmap import draw_key
from thinkin.core.export.lens_figure import lens_figure
from thinkin.core.present.captions import GRID_TERMS, grid_notes, leads_from, model_title
from thinkin.core.present.colours import is_dark
from thinkin.core.present.window import Window, span
from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import measure_for
from thinkin.core.results.summary import grid_curves, grid_summary
from thinkin.core.support.text import layer_label, percent, printable, probability, token_label

MAX_CELLS = 100_000
"""For each model. A browser takes too long over more."""
MAX_HOVER_TOKENS = 10

_OPEN_CELLS = 5_000
_SUMMARY = (
    "model",
    "tracked",
    "peak",
    "at layer",
    "likeliest spelling there",
    "middle share",
    "last layer",
    "leads from",
)


def lens_page(grids: Sequence[Grid], colouring: str, window: Window) -> bytes:
    body = page.new_page("Logit lens")
    figure = lens_figure(grids, colouring, [window] * len(grids))
    page.add_figure(body, figure.render(".svg"), "Each model's top token by layer and position")
    add_grid_summary(body, grids)
    for grid in grids:
        page.add(body, "h2", model_title(grid, grids))
        page.add(body, "pre", "\n" + grid.prompt)  # browsers drop one leading newline
        page.add_notes(body, (*grid_notes(grid), *window.omissions(grid)))
        _add_cells(body, grid, colouring, window)
    page.add(body, "h2", "How it was made")
    page.add_facts(body, grids)
    return page.encode_page(body)


def add_grid_summary(parent: Element, grids: Sequence[Grid], target: str | None = None) -> None:
    """A row for each tracked word or, without words, each language."""
    rows = []
    for grid in grids:
        curves = grid_curves(grid)
        summary = grid_summary(grid, target)
        for code, language in summary.languages.items():
            word = grid.words.get(code)
            rows.append(
                (
                    model_title(grid, grids),
                    f"{code}: {word.typed}" if word else code,
                    probability(language.peak),
                    layer_label(language.peak_layer),
                    token_label(language.peak_spelling) if language.peak_spelling else "",
                    percent(language.middle_share),
                    probability(curves[code][-1]),
                    leads_from(summary.takeover_layer) if code == summary.target else "",
                )
            )
    if rows:
        page.add_table(parent, _SUMMARY, rows)
        page.add_notes(parent, [GRID_TERMS])


def _add_cells(parent: Element, grid: Grid, colouring: str, window: Window) -> None:
    rows, wanted = range(len(grid.layers))[window.rows(grid)], window.positions(grid)
    positions = wanted[-(MAX_CELLS // len(rows)) :]
    if positions != wanted:
        page.add_notes(parent, [f"The table has {span(positions)}. The CSV has every cell."])
    if grid.top_ids.shape[2] > MAX_HOVER_TOKENS:
        page.add_notes(parent, [f"A cell lists its top {MAX_HOVER_TOKENS}. The CSV has the rest."])
    count = len(rows) * len(positions)
    details = page.add_folded(parent, f"{count:,} cells. Point at one for its details.")
    if count <= _OPEN_CELLS:
        details.set("open", "")
    measure = measure_for(grid, colouring)
    colours = cell_colours(grid, measure)
    dark, channels = is_dark(colours), (colours * 255).round().astype("uint8")
    header = ["layer", *(token_label(grid.tokens[position]) for position in positions)]
    table = page.add_table(details, header, style_class="cells")
    for row in reversed(rows):
        page.add(line := page.add(table, "tr"), "th", layer_label(grid.layers[row]))
        for position in positions:
            page.add(
                line,
                "td",
                token_label(grid.vocabulary[int(grid.top_ids[row, position, 0])]),
                "dark" if dark[row, position] else "",
                style=f"background:#{channels[row, position].tobytes().hex()}",
                title="\n".join(_details(grid, (row, position))),
            )
    key = Drawing(6, partial(draw_key, grid=grid, measure=measure))
    page.add_figure(details, key.render(".svg"), "The key to the colours")


def _details(grid: Grid, cell: tuple[int, int]) -> Iterator[str]:
    row, position = cell
    yield f"layer {layer_label(grid.layers[row])}, position {position}"
    top = (array[cell][:MAX_HOVER_TOKENS].tolist() for array in (grid.top_ids, grid.top_probs))
    for token, chance in zip(*top, strict=True):
        yield f"{probability(chance)} {token_label(grid.vocabulary[token])} (id {token})"
    yield f"entropy {grid.entropy[cell]:.2f} bits, KL {grid.kl[cell]:.2f} bits"
    tracks = [("pinned", grid.vocabulary[token], track) for token, track in grid.pins.items()]
    if position + 1 < len(grid.tokens):
        tracks.insert(0, ("next", grid.tokens[position + 1], grid.next_token))
    for kind, text, track in tracks:
        standing = f"{probability(exp(track.logprob[cell]))}, rank {int(track.rank[cell]):,}"
        yield f"{kind} {token_label(text)}: {standing}"
    if grid.languages:
        yield printable(", ".join(f"{c} {s[cell]:.0%}" for c, s in grid.languages.items()))

"""The summary of a model's curves, as lines of text."""

from collections.abc import Mapping

from rich.cells import cell_len
from rich.text import Text

from thinkin.core.present.colours import language_colours
from thinkin.core.present.remarks import grid_remarks, takeover
from thinkin.core.results.grid import Grid
from thinkin.core.results.summary import Summary, grid_summary
from thinkin.core.support.text import layer_label, percent, printable, probability
from thinkin.tui.draw.labels import fit


def summary_lines(summary: Summary, beside: Mapping[str, str], width: int) -> list[Text]:
    """A table of peaks, then the takeover. `beside` adds to a label."""
    names = {k: printable(f"{k} {beside.get(k, '')}".strip()) for k in summary.languages}
    peaks = {
        label: probability(own.peak)
        + ("" if own.unshared_peak is None else f" ({probability(own.unshared_peak)})")
        for label, own in summary.languages.items()
    }
    peak_width = max(map(len, peaks.values()), default=5)
    room = max(min(max(map(cell_len, names.values()), default=0), width - 12 - peak_width), 2)
    colours = language_colours(names)
    lines = [Text(f"{'':{room}} {' peak':{peak_width}} layer  mid", "dim")]
    for label, own in summary.languages.items():
        figures = f" {peaks[label]} {layer_label(own.peak_layer):>5} {percent(own.middle_share):>4}"
        lines.append(Text.assemble((fit(names[label], room), colours[label]), figures))
    return [*lines, Text(printable(takeover(summary)))]


def grid_summary_lines(grid: Grid, width: int) -> list[Text]:
    summary = grid_summary(grid)
    words = {label: word.typed for label, word in grid.words.items()}
    remarks = (Text(printable(f"! {remark}"), "bold") for remark in grid_remarks(grid, summary))
    return [*summary_lines(summary, words, width), *remarks]

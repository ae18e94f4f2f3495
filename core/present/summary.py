"""The table that sums up a model's curves."""

from collections.abc import Mapping, Sequence

from thinkin.core.present.blocks import Table
from thinkin.core.results.summary import Summary
from thinkin.core.support.text import layer_label, percent, probability


def summary_table(
    summary: Summary, names: Mapping[str, str], more: Mapping[str, Sequence[str]]
) -> Table:
    """A row for each curve. `more` holds further columns, for where there is room."""
    rows = []
    for index, (label, own) in enumerate(summary.languages.items()):
        peak = probability(own.peak)
        if own.unshared_peak is not None:
            peak += f" ({probability(own.unshared_peak)})"
        figures = peak, layer_label(own.peak_layer), percent(own.middle_share)
        rows.append((names[label], *figures, *(column[index] for column in more.values())))
    columns = "", "peak", "layer", "mid", *more
    return Table(columns, rows, labels=list(summary.languages), essential=4)

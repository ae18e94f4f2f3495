"""The summary of a model's curves, as lines of text."""

from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.text import Text

from thinkin.core.palette import language_colours
from thinkin.core.summary import Summary
from thinkin.core.text import layer_label, printable
from thinkin.tui.draw.labels import fit, probability


def summary_lines(
    summary: Summary,
    words: Mapping[str, str] | None = None,
    overlaps: Sequence[tuple[str, str]] = (),
    width: int = 40,
) -> list[Text]:
    """A table of peaks, then the takeover. `words` are shown beside their labels."""
    names = {
        label: printable(f"{label} {(words or {}).get(label, '')}".strip())
        for label in summary.languages
    }
    room = max(min(max(map(cell_len, names.values()), default=0), width - 17), 2)
    colours = language_colours(names)
    lines = [Text(" " * room + "  peak layer  mid", "dim")]
    for label, language in summary.languages.items():
        figures = (
            f" {probability(language.peak)} {layer_label(language.peak_layer):>5}"
            f" {language.middle_share:4.0%}"
        )
        lines.append(Text.assemble((fit(names[label], room), colours[label]), figures))
    target = printable(summary.target or "")
    if summary.takeover_layer is None:
        lines.append(Text(f"{target} never takes over"))
    else:
        lines.append(Text(f"{target} takes over at {layer_label(summary.takeover_layer)}"))
    lines += [Text(printable(f"! {a} and {b} share tokens"), "bold") for a, b in overlaps]
    return lines

"""What must be said beside a summary, in the same words in the terminal, a figure and a page."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from thinkin.core.results.grid import Grid
from thinkin.core.results.study import Curve, StudyRun
from thinkin.core.results.summary import ABOVE_CONTROL, NOTICEABLE, Summary
from thinkin.core.study.curves import counted_items
from thinkin.core.support.text import layer_label, percent, probability, token_label

FAILING = 0.1
"""The accuracy below which a model is said to fail a task."""


_MID = "mid is a share of all tracked probability from half to nine tenths of the depth."
GRID_TERMS = (
    f"{_MID} There is none where that probability stays under {NOTICEABLE}. A word takes over at "
    f"the layer after which it stays the likeliest of those tracked, and above {NOTICEABLE}."
)

STUDY_TERMS = (
    f"{_MID} A language under {ABOVE_CONTROL} times its control has 0%, and there is no share "
    f"where the rest stay under {NOTICEABLE}. The target takes over at the layer after which it "
    f"stays above {NOTICEABLE}, and the interval of its lead over each language and its control "
    "excludes zero."
)

CONTROL_TERMS = "A control, dotted, is another row's word after the same prompt: the chance level."
SOURCE_TERMS = "The source's word is in the prompt, so its curve includes copying."


def interval_text(curve: Curve, row: int, write: Callable[[float], str] = probability) -> str:
    return f"[{write(curve.low[row])}, {write(curve.high[row])}]"


def with_interval(curve: Curve, row: int, write: Callable[[float], str] = probability) -> str:
    return f"{write(curve.mean[row])} {interval_text(curve, row, write)}"


def takeover(summary: Summary) -> str:
    if summary.takeover_layer is None:
        return f"no clear takeover by {summary.target}"
    return f"{summary.target} takes over at {layer_label(summary.takeover_layer)}"


def _plain(spelling: str) -> str:
    return unicodedata.normalize("NFKC", spelling).strip().casefold()


def grid_remarks(grid: Grid, summary: Summary) -> Iterator[str]:
    for label, word in grid.words.items():
        own = summary.languages[label]
        is_synonym = _plain(own.peak_spelling) not in ("", _plain(word.text))
        if word.synonyms and is_synonym:
            yield f"{label} peaks as {token_label(own.peak_spelling)}"
    yield from overlap_remarks(grid)


def overlap_remarks(grid: Grid) -> Iterator[str]:
    return (f"{first} and {second} share tokens" for first, second in grid.overlaps)


def fails(run: StudyRun) -> bool:
    return bool(run.items) and run.accuracy < FAILING


def study_remarks(run: StudyRun, summary: Summary) -> Iterator[str]:
    counted = counted_items(run)
    if fails(run):
        yield "The model fails this task, so its curves say little about how it is done."
    if run.curves and not summary.has_shares:
        yield f"No middle share: the words there are under {NOTICEABLE}, or at the control's level."
    for code, own in summary.languages.items():
        if len(counted) > 2 and own.peak >= NOTICEABLE and (own.peak_item_share or 0) > 0.5:
            spelling, share = token_label(own.peak_spelling), percent(own.peak_item_share)
            yield f"One item, {spelling}, makes {share} of the {code} peak."
    if shared := sum(item.is_shared for item in counted):
        without = " Peaks in ( ) are without them." if shared < len(counted) else ""
        yield f"{shared:,} of {len(counted):,} items have a word of two languages.{without}"
    for (first, second), count in Counter(p for item in counted for p in item.overlaps).items():
        yield f"{first} and {second} share tokens in {count:,} of {len(counted):,}."
    if run.left_out:
        yield f"Rows left out, since a word is common in two of the languages: {run.left_out:,}."
    if run.dropped:
        yield f"Items dropped by first-token scoring: {run.dropped:,}."


def from_cache(runs: Sequence[StudyRun]) -> str:
    """Empty where every item was scored."""
    cached, total = sum(r.cached or 0 for r in runs), sum(len(r.items) + r.dropped for r in runs)
    return f"{cached:,} of {total:,} items came from the cache." if cached else ""


def takeover_cell(summary: Summary) -> str:
    return "unclear" if summary.takeover_layer is None else layer_label(summary.takeover_layer)

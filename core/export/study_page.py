"""The web page of a study: the figure, its numbers, and the items behind it."""

from collections.abc import Iterator, Sequence
from math import exp
from xml.etree.ElementTree import Element

from thinkin.core.export import page
from thinkin.core.export.study_figure import study_figure
from thinkin.core.present import captions
from thinkin.core.present.remarks import fails, with_interval
from thinkin.core.present.window import Window
from thinkin.core.results.study import StudyItem, StudyRun
from thinkin.core.study.curves import counted_items, paired_difference, rivals_of, summary_of
from thinkin.core.support.text import layer_label, percent, probability, signed, token_label
from thinkin.data.languages import english_name

MAX_ITEMS = 5_000
"""For each run."""

_SUMMARY = (
    "task",
    "n",
    "accuracy",
    "target leads from",
    "language",
    "peak",
    "at layer",
    "largest part of it",
    "control there",
    "lead over the target there",
    "middle share",
)
_READING = (
    "Brackets hold 95% intervals, with no allowance for having picked the peak. The lead is paired "
    "item by item, and the largest part is one item's, in its likeliest spelling. "
    "Accuracy is at the last layer."
)


def study_page(runs: Sequence[StudyRun], window: Window) -> bytes:
    body = page.new_page("Language by layer")
    figure = study_figure(runs, window).render(".svg")
    page.add_figure(body, figure, "Each language's mean probability by layer")
    add_study_summary(body, runs)
    page.add(body, "h2", "Items")
    for run in runs:
        _add_items(page.add_folded(body, _name(run, runs)), run)
    page.add(body, "h2", "How it was made")
    page.add_facts(body, runs)
    return page.encode_page(body)


def _name(run: StudyRun, among: Sequence[StudyRun]) -> str:
    return f"{captions.model_title(run, among)}, {captions.setting(run)}"


def add_study_summary(parent: Element, runs: Sequence[StudyRun]) -> None:
    rows: dict[str, list[Sequence[str]]] = {}
    for run in runs:
        rows.setdefault(captions.model_title(run, runs), []).extend(_summary_rows(run))
    page.add_table(parent, _SUMMARY, (row for model in rows for row in (model, *rows[model])))
    page.add_notes(
        parent,
        (*captions.notes_of(runs), *captions.source_notes(runs), _READING, captions.STUDY_TERMS),
    )


def _summary_rows(run: StudyRun) -> Iterator[Sequence[str]]:
    summary, count = summary_of(run), len(counted_items(run))
    about = [
        captions.setting(run).removesuffix(" translation"),
        f"{count:,}",
        percent(run.accuracy) + (", failed" if fails(run) else ""),
        captions.leads_from(summary.takeover_layer) if run.target in run.curves else "",
    ]
    if not run.curves:
        yield about
    for code, language in summary.languages.items():
        curve, lead = run.curves[code], ""
        at = int(curve.mean.argmax())
        if code in rivals_of(run) and count > 1:
            lead = with_interval(paired_difference(run, run, code, run.target), at, signed)
        peak = with_interval(curve, at) if count > 1 else probability(language.peak)
        if language.unshared_peak is not None:
            peak += f" ({probability(language.unshared_peak)})"
        yield (
            *about,
            captions.curve_name(run, code),
            peak,
            layer_label(language.peak_layer),
            f"{token_label(language.peak_spelling)} {percent(language.peak_item_share)}",
            probability(run.control[code].mean[at]) if code in run.control else "",
            lead,
            percent(language.middle_share),
        )
        about = [""] * len(about)


def _add_items(parent: Element, run: StudyRun) -> None:
    if len(run.items) > MAX_ITEMS:
        note = f"The first {MAX_ITEMS:,} of {len(run.items):,} items. The CSV has them all."
        page.add_notes(parent, [note])
    codes = list(run.items[0].words) if run.items else []

    def cells(item: StudyItem) -> Iterator[str]:
        yield from (str(item.row), "yes" if item.correct else "no")
        for word in map(item.words.__getitem__, codes):
            at = word.logprob.argmax()
            yield word.text
            yield f"{probability(exp(word.logprob[at]))} at {layer_label(run.layers[at])}"
        yield ", ".join((*item.shared, *map("–".join, item.overlaps)))
        yield item.prompt

    languages = (name for code in codes for name in (english_name(code), "peak"))
    header = "row", "right", *languages, "shared", "prompt"
    page.add_table(parent, header, map(cells, run.items[:MAX_ITEMS]))

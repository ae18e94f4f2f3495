"""Presents studies: a panel for each model and setting, on one probability scale."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from thinkin.core.present.blocks import (
    Block,
    Chart,
    Page,
    Panel,
    PanelGrid,
    Paragraph,
    Table,
    attributed,
)
from thinkin.core.present.captions import (
    curve_name,
    method_line,
    model_title,
    probe_remarks,
    provenance,
    sample_line,
    source_mark,
    task_title,
)
from thinkin.core.present.kind import ResultKind
from thinkin.core.present.remarks import (
    CONTROL_TERMS,
    SOURCE_TERMS,
    STUDY_TERMS,
    interval_text,
    study_remarks,
    takeover,
    takeover_cell,
    with_interval,
)
from thinkin.core.present.study_rows import STUDY_COLUMNS, study_rows
from thinkin.core.present.summary import summary_table
from thinkin.core.present.window import WHOLE, Selection, Window
from thinkin.core.results.study import StudyItem, StudyRun
from thinkin.core.results.summary import Summary
from thinkin.core.results.words import Scores
from thinkin.core.study.curves import (
    as_study,
    counted_items,
    paired_difference,
    paired_items,
    rivals_of,
    summary_of,
)
from thinkin.core.support.text import layer_label, percent, probability, signed, token_label
from thinkin.data.languages import english_name

MAX_LISTED_ITEMS = 5_000
"""For each run."""

_READING = (
    "Brackets hold 95% intervals, with no allowance for having picked the peak. The control and "
    "the lead are at the peak's layer, and the lead is paired item by item. The largest part of a "
    "peak is one item's, in its likeliest spelling. Accuracy is at the last layer."
)


def study_panel(run: StudyRun, title: str = "", window: Window = WHOLE) -> Panel:
    rows, summary = window.rows(run), summary_of(run)
    about, remarks = (title, task_title(run)), list(study_remarks(run, summary))
    words = Chart(
        "mean probability",
        run.layers[rows],
        {code: curve[rows] for code, curve in run.curves.items()},
        {code: curve_name(run, code) for code in run.curves},
        {code: curve[rows] for code, curve in run.control.items()},
    )
    if not (run.curves and run.entropy):
        return Panel(title, sample_line(run), [words], remarks=remarks, about=about)
    entropy = Chart("entropy (bits)", run.layers[rows], {"": run.entropy[rows]}, minor=True)
    table = _summary_table(run, summary)
    return Panel(
        title, sample_line(run), [words, entropy], table, takeover(summary), remarks, about
    )


def _summary_table(run: StudyRun, summary: Summary) -> Table:
    has_interval, more = len(counted_items(run)) > 1, []
    for code, own in summary.languages.items():
        at = int(run.curves[code].mean.argmax())
        leads = has_interval and code in rivals_of(run)
        lead = paired_difference(run, run, code, run.target) if leads else None
        more.append(
            {
                "peak's interval": interval_text(run.curves[code], at) if has_interval else "",
                "control": probability(run.control[code].mean[at]) if code in run.control else "",
                "largest part": f"{token_label(own.peak_spelling)} {percent(own.peak_item_share)}",
                "lead over the target": with_interval(lead, at, signed) if lead else "",
            }
        )
    names = {code: code + source_mark(run, code) for code in run.curves}
    return summary_table(summary, names, {name: [row[name] for row in more] for name in more[0]})


def difference_text(
    first: StudyRun, second: StudyRun, first_language: str, second_language: str
) -> str:
    """The paired difference at the layers where it is most positive and most negative."""
    label = f"{first_language} − {second_language}"
    if first is not second:
        names = (model_title(run, (first, second)) for run in (first, second))
        label = f"{first_language}, {' − '.join(names)}"
    if len(paired_items(first, second)) < 2:
        return f"{label}: too few items in common"
    curve = paired_difference(first, second, first_language, second_language)
    figures = (
        f"{with_interval(curve, at, signed)} at layer {layer_label(first.layers[at])}"
        for at in sorted({int(curve.mean.argmax()), int(curve.mean.argmin())})
        if abs(curve.mean[at]) >= 0.001
    )
    return f"{label}: {'; '.join(figures) or 'under 0.001 at every layer'}"


def _differences(runs: Sequence[StudyRun]) -> Iterator[str]:
    """Between each language and the target, then between each model and the next."""
    drawn = [run for run in runs if run.curves]
    for run in drawn:
        name = f"{model_title(run, runs)}, " if len(runs) > 1 else ""
        yield from (name + difference_text(run, run, code, run.target) for code in rivals_of(run))
    for first, second in pairwise(drawn):
        both = (code for code in first.curves if code in second.curves)
        yield from (difference_text(first, second, code, code) for code in both)


def _items_table(run: StudyRun, title: str) -> Table:
    codes = list(run.items[0].words) if run.items else []

    def cells(item: StudyItem) -> Iterator[str]:
        yield from (str(item.row), "yes" if item.correct else "no")
        for word in map(item.words.__getitem__, codes):
            at = word.logprob.argmax()
            yield word.text
            yield f"{probability(math.exp(word.logprob[at]))} at {layer_label(run.layers[at])}"
        yield ", ".join((*item.shared, *map("–".join, item.overlaps)))
        yield item.prompt

    if len(run.items) > MAX_LISTED_ITEMS:
        title += f": the first {MAX_LISTED_ITEMS:,} of {len(run.items):,}. The CSV has them all."
    languages = (name for code in codes for name in (english_name(code), "peak"))
    rows = [list(cells(item)) for item in run.items[:MAX_LISTED_ITEMS]]
    return Table(("row", "right", *languages, "shared", "prompt"), rows, f"Items of {title}")


def _figure(panels: Sequence[Panel]) -> list[Block]:
    """With several tasks, each model has a row and each task a column."""
    tasks = list(dict.fromkeys(panel.about[1] for panel in panels))
    if len(tasks) == 1:
        return [Paragraph(tasks[0], "heading"), PanelGrid([panels])]
    rows: dict[str, list[Panel]] = {}
    for panel in sorted(panels, key=lambda panel: tasks.index(panel.about[1])):
        model, task = panel.about
        titled = dataclasses.replace(panel, title=task, subtitle=f"{panel.subtitle} · {model}")
        rows.setdefault(model, []).append(titled)
    return [PanelGrid(list(rows.values()))]


def brief_study_page(runs: Sequence[StudyRun], window: Window = WHOLE) -> Page:
    """Without the paired differences and the items."""
    panels = [study_panel(run, model_title(run, runs), window) for run in runs]
    notes = ([*probe_remarks(run), *run.notes] for run in runs)
    footnotes = [*map(method_line, runs), *(line for run in runs for line in window.omissions(run))]
    if any(run.control for run in runs):
        footnotes.append(CONTROL_TERMS)
    if any(run.source in run.curves for run in runs):
        footnotes.append(SOURCE_TERMS)
    return Page(
        "Language by layer",
        _figure(panels),
        details=[Paragraph(_READING), Paragraph(STUDY_TERMS)],
        notes=attributed([(panel.about, own) for panel, own in zip(panels, notes, strict=True)]),
        footnotes=[*footnotes, *map(provenance, runs)],
    )


def _page(runs: Sequence[StudyRun], selection: Selection) -> Page:
    page, summary = brief_study_page(runs, selection.window), []
    for own in dict.fromkeys(map(task_title, runs)):
        if lines := list(_differences([run for run in runs if task_title(run) == own])):
            heading = f"Paired differences at their extremes, with 95% intervals ({own})"
            summary += [Paragraph(heading, "heading"), *(Paragraph(line, "body") for line in lines)]
    items = (_items_table(run, f"{model_title(run, runs)}, {task_title(run)}") for run in runs)
    return dataclasses.replace(page, summary=summary, details=[*page.details, *items])


def sweep_table(runs: Sequence[StudyRun]) -> Table:
    """One task on many models, a line each."""
    codes = list(dict.fromkeys(code for run in runs for code in run.curves))
    rows = []
    for run in runs:
        summary = summary_of(run)
        peaks = {
            code: f"{probability(own.peak)} ({layer_label(own.peak_layer)}) "
            f"{percent(own.middle_share):>4}"
            for code, own in summary.languages.items()
        }
        figures = percent(run.accuracy), *(peaks.get(code, "") for code in codes)
        rows.append((model_title(run, runs), *figures, takeover_cell(summary)))
    names = (code + source_mark(runs[0], code) for code in codes)
    title = f"{task_title(runs[0])}: each language's peak (layer) and middle share"
    return Table(("", "accuracy", *names, "takeover"), rows, title)


STUDIES = ResultKind(StudyRun, _page, STUDY_COLUMNS, study_rows)
SCORES = ResultKind(
    Scores,
    lambda scores, selection: _page(list(map(as_study, scores)), selection),
    STUDY_COLUMNS,
    lambda scores, window: study_rows(list(map(as_study, scores)), window),
)

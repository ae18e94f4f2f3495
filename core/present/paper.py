"""Presents the paper's experiments."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial

from thinkin.core.present.blocks import Block, Page, Paragraph, Table
from thinkin.core.present.captions import model_title, provenance
from thinkin.core.present.grid import grid_figure, grid_panels
from thinkin.core.present.questions import peak_note, question_panels, question_tables
from thinkin.core.present.remarks import GRID_TERMS, SOURCE_TERMS, takeover_cell
from thinkin.core.present.study import brief_study_page
from thinkin.core.present.verdicts import verdict, verdicts
from thinkin.core.present.window import Selection, Window
from thinkin.core.results.grid import Grid
from thinkin.core.results.study import StudyRun
from thinkin.core.study.curves import counted_items, summary_of
from thinkin.core.study.paper import Experiment
from thinkin.core.support.text import percent
from thinkin.data.wordlist import BUILT_IN

_POSITIONS = 18
"""With more, a heatmap's text is too small at the width of a page."""

_CAUTION = (
    "Each claim is about the paper's own models and word list. Beside it is what the models below "
    "did. This page does not judge whether a claim holds."
)

_BUILT_IN = (
    "The word list is thinkin's own, which is model-written and not the paper's. A study leaves "
    "out the rows whose words its languages share, so a figure's panels can differ in their rows."
)

_FIGURE_1 = (
    "The prompt is the line that the paper prints, with no examples before it. French is the "
    "source: its word is in the prompt, so its curve includes copying."
)


def introduction(experiments: Sequence[Experiment]) -> list[Paragraph]:
    notes = list(dict.fromkeys(provenance(run) for each in experiments for run in each.runs))
    if any(run.word_list == BUILT_IN for each in experiments for run in each.studies):
        notes.append(_BUILT_IN)
    return [Paragraph(_CAUTION, "body"), *map(Paragraph, notes)]


def experiment_page(experiment: Experiment) -> Page:
    if not (grids := experiment.own_grids):
        return dataclasses.replace(brief_study_page(experiment.studies), title=experiment.title)
    selections = [Selection(Window(grid.layers[-1] // 2, -_POSITIONS)) for grid in grids]

    def notes_of(grid: Grid) -> list[str]:
        peaks = [peak_note(grid)] if experiment.has_questions else []
        return [verdict(grid, experiment.answer), *peaks]

    if experiment.has_questions:
        figure = grid_figure(grids, selections, question_panels, notes_of)
        summary = list(question_tables(experiment.grids))
    else:
        figure = grid_figure(
            grids, selections, partial(grid_panels, target=experiment.answer), notes_of
        )
        summary = [Paragraph(GRID_TERMS), Paragraph(_FIGURE_1)]
    return Page(experiment.title, list(figure), summary, footnotes=list(map(provenance, grids)))


def overview(experiments: Sequence[Experiment]) -> Iterator[Block]:
    """Each experiment in a few lines."""
    for experiment in experiments:
        yield Paragraph(experiment.title, "heading")
        rows: dict[str, list[Sequence[str]]] = {}
        for run in experiment.studies:
            rows.setdefault(model_title(run, experiment.studies), []).append(_overview_row(run))
        for model, own in rows.items():
            yield Table((model, "n", "right", "middle shares", "takeover"), own)
        yield from (Paragraph(sentence, "body") for sentence in verdicts(experiment))
    if any(run.source for experiment in experiments for run in experiment.studies):
        yield Paragraph(f"* {SOURCE_TERMS}")


def _overview_row(run: StudyRun) -> Sequence[str]:
    summary = summary_of(run)
    shares = (
        f"{code}{'*' if code == run.source else ''} {percent(own.middle_share)}"
        for code, own in summary.languages.items()
    )
    return (
        f"{run.source}→{run.target}" if run.source else run.task,
        f"{len(counted_items(run)):,}",
        percent(run.accuracy),
        " ".join(shares) if summary.has_shares else "too little to share",
        takeover_cell(summary),
    )

"""Writes the paper's experiments: their figures and tables, and one page that holds them all."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from thinkin.core.export import FIGURE_SUFFIXES, export, page, questions
from thinkin.core.export.canvas import Drawing
from thinkin.core.export.lens_figure import lens_figure
from thinkin.core.export.lens_page import add_grid_summary
from thinkin.core.export.study_figure import study_figure
from thinkin.core.export.study_page import add_study_summary
from thinkin.core.present import captions
from thinkin.core.present.verdicts import verdict, verdicts
from thinkin.core.present.window import Window
from thinkin.core.results.grid import Grid
from thinkin.core.results.privacy import shareable
from thinkin.core.study.paper import Experiment
from thinkin.core.support.files import write_atomically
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


def write_paper(experiments: Sequence[Experiment], folder: Path | str) -> Path:
    """Write ID.csv, ID.svg, ID.png and ID.pdf for each experiment. Returns the page's path."""
    folder = Path(folder)
    experiments = [
        replace(each, grids=shareable(each.grids), studies=shareable(each.studies))
        for each in experiments
        if each.runs
    ]
    body = page.new_page("The paper's experiments")
    page.add(body, "p", _CAUTION)
    runs = [run for each in experiments for run in each.runs]
    page.add_notes(body, map(captions.provenance, runs))
    if any(run.word_list == BUILT_IN for each in experiments for run in each.studies):
        page.add_notes(body, [_BUILT_IN])
    contents = page.add(body, "nav")
    for experiment in experiments:
        page.add(contents, "a", experiment.title.partition(":")[0], href=f"#{experiment.id}")
        export(experiment.runs, folder / f"{experiment.id}.csv")
        figure = _figure(experiment)
        files = {suffix: figure.render(suffix) for suffix in FIGURE_SUFFIXES}
        for suffix, content in files.items():
            write_atomically(folder / f"{experiment.id}{suffix}", content)
        _add_experiment(body, experiment, files[".svg"])
    write_atomically(index := folder / "index.html", page.encode_page(body))
    return index


def _figure(experiment: Experiment) -> Drawing:
    if not (grids := experiment.own_grids):
        return study_figure(experiment.studies)

    def notes_of(grid: Grid) -> Iterable[str]:
        notes = (
            [questions.peak_note(grid)] if experiment.has_questions else captions.grid_notes(grid)
        )
        return verdict(grid, experiment.answer), *notes

    return lens_figure(
        grids,
        "entropy",
        [Window(grid.layers[-1] // 2, -_POSITIONS) for grid in grids],
        panels_of=questions.question_panels if experiment.has_questions else None,
        notes_of=notes_of,
    )


def _add_experiment(body: Element, experiment: Experiment, svg: bytes) -> None:
    page.add(body, "h2", experiment.title, id=experiment.id)
    both = page.add(body, "div", "", "beside")
    claim, result = page.add(both, "aside"), page.add(both, "div")
    page.add(claim, "h3", "The paper's claim")
    page.add(claim, "p", experiment.claim)
    page.add(result, "h3", "Measured here")
    for sentence in verdicts(experiment):
        page.add(result, "p", sentence)
    page.add_figure(result, svg, experiment.title)
    if experiment.has_questions:
        page.add(body, "h3", "Every question")
        page.add_table(body, questions.QUESTION_COLUMNS, questions.question_rows(experiment.grids))
        page.add_notes(body, (*questions.overlap_notes(experiment.grids), questions.QUESTION_TERMS))
    elif experiment.grids:
        add_grid_summary(body, experiment.grids, experiment.answer)
        page.add_notes(body, [_FIGURE_1])
    else:
        add_study_summary(body, experiment.studies)
    page.add_facts(page.add_folded(body, "Settings"), experiment.runs)

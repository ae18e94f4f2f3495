"""Writes the paper's experiments: their figures and tables, and one page that holds them all."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from thinkin.core.export import FIGURE_SUFFIXES, export, facts, page
from thinkin.core.export.facts import chance
from thinkin.core.export.lens_figure import lens_figure
from thinkin.core.export.lens_page import add_grid_summary
from thinkin.core.export.sheet import Drawing
from thinkin.core.export.study_figure import study_figure
from thinkin.core.export.study_page import add_study_summary
from thinkin.core.export.window import Window
from thinkin.core.files import write_atomically
from thinkin.core.results import Grid
from thinkin.core.study.paper import Experiment
from thinkin.core.summary import grid_curves, summarise
from thinkin.core.text import layer_label, token_label
from thinkin.data.culture import culture_questions

_POSITIONS = 18
"""With more, a heatmap's text is too small at the width of a page."""

_CAUTION = (
    "Each claim is about the paper's own models and word list. Beside it is what the models below "
    "did. This page does not judge whether a claim holds. Read the accuracy first: the curves of a "
    "model that cannot do a task say little about how it is done."
)


def write_paper(experiments: Sequence[Experiment], folder: Path | str) -> Path:
    """Write ID.csv, ID.svg, ID.png and ID.pdf for each experiment. Returns the page's path."""
    folder = Path(folder)
    experiments = [each for each in experiments if each.grids or each.studies]
    body = page.new_page("The paper's experiments")
    page.add(body, "p", _CAUTION)
    runs = [run for each in experiments for run in (*each.grids, *each.studies)]
    page.add_notes(body, map(facts.provenance, runs))
    contents = page.add(body, "nav")
    for experiment in experiments:
        page.add(contents, "a", experiment.title.partition(":")[0], href=f"#{experiment.id}")
        export(experiment.grids or experiment.studies, folder / f"{experiment.id}.csv")
        figure = _figure(experiment)
        files = {suffix: figure.render(suffix) for suffix in FIGURE_SUFFIXES}
        for suffix, content in files.items():
            write_atomically(folder / f"{experiment.id}{suffix}", content)
        _add_experiment(body, experiment, files[".svg"])
    write_atomically(index := folder / "index.html", page.encode_page(body))
    return index


def _drawn(grids: Sequence[Grid]) -> list[Grid]:
    """The first prompt is the paper's own."""
    return [grid for grid in grids if grid.prompt == grids[0].prompt]


def _figure(experiment: Experiment) -> Drawing:
    if not experiment.grids:
        return study_figure(experiment.studies)
    grids = _drawn(experiment.grids)
    windows = [Window(grid.layers[-1] // 2, -_POSITIONS) for grid in grids]
    return lens_figure(grids, "entropy", windows)


def _add_experiment(body: Element, experiment: Experiment, svg: bytes) -> None:
    page.add(body, "h2", experiment.title, id=experiment.id)
    both = page.add(body, "div", "", "beside")
    claim, result = page.add(both, "aside"), page.add(both, "div")
    page.add(claim, "h3", "The paper's claim")
    page.add(claim, "p", experiment.claim)
    page.add(result, "h3", "Measured here")
    page.add_figure(result, svg, experiment.title)
    if experiment.grids:
        add_grid_summary(body, _drawn(experiment.grids))
        if all({"local", "rival"} <= grid.words.keys() for grid in experiment.grids):
            _add_questions(body, experiment.grids)
    else:
        add_study_summary(body, experiment.studies)
    page.add_facts(page.add_folded(body, "Settings"), experiment.grids or experiment.studies)


def _add_questions(parent: Element, grids: Sequence[Grid]) -> None:
    glosses = {question.prompt: question.gloss for question in culture_questions()}
    rows, previous = [], None
    for grid in grids:
        curves = grid_curves(grid)
        summary = summarise(grid.layers, curves, "local")
        row = [glosses.get(grid.prompt, grid.prompt) if grid.prompt != previous else ""]
        row.append(facts.model_title(grid, grids))
        for side in "local", "rival":
            answer = summary.languages[side]
            peak = f"{chance(answer.peak)} at {layer_label(answer.peak_layer)}"
            row += [grid.words[side].text, peak, chance(curves[side][-1])]
        row.append(facts.layer_or_never(summary.takeover_layer))
        rows.append([*row, token_label(grid.vocabulary[int(grid.top_ids[-1, -1, 0])])])
        previous = grid.prompt
    page.add(parent, "h3", "Every question")
    sides = (name for side in ("local", "rival") for name in (side, "peak", "last layer"))
    page.add_table(parent, ("question", "model", *sides, "local leads from", "top token"), rows)
    overlapping = (grid for grid in grids if grid.overlaps)
    page.add_notes(
        parent,
        (
            f"{facts.model_title(grid, grids)}: the two answers share tokens in "
            f"“{glosses.get(grid.prompt, grid.prompt)}”"
            for grid in overlapping
        ),
    )

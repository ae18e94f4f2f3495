"""Writes the paper's experiments: their figures and tables, and one page that holds them all."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from thinkin.core.export import FIGURE_SUFFIXES, export
from thinkin.core.export.figure import render_figure
from thinkin.core.export.web import Claim, Section, web_page
from thinkin.core.present.paper import experiment_page, introduction
from thinkin.core.present.verdicts import verdicts
from thinkin.core.results.privacy import shareable
from thinkin.core.study.paper import Experiment
from thinkin.core.support.files import write_atomically


def write_paper(experiments: Sequence[Experiment], folder: Path | str) -> Path:
    """Write ID.csv, ID.svg, ID.png and ID.pdf for each experiment. Returns the page's path."""
    folder = Path(folder)
    experiments = [
        replace(each, grids=shareable(each.grids), studies=shareable(each.studies))
        for each in experiments
        if each.runs
    ]
    sections = []
    for experiment in experiments:
        export(experiment.runs, folder / f"{experiment.id}.csv")
        page = experiment_page(experiment)
        files = {suffix: render_figure(page, suffix) for suffix in FIGURE_SUFFIXES}
        for suffix, content in files.items():
            write_atomically(folder / f"{experiment.id}{suffix}", content)
        claim = Claim(experiment.id, experiment.claim, list(verdicts(experiment)))
        sections.append(Section(page, experiment.runs, files[".svg"], claim))
    index = folder / "index.html"
    write_atomically(
        index, web_page("The paper's experiments", sections, introduction(experiments))
    )
    return index

"""Charts how each language's middle-layer share and peak change over a model's checkpoints."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import asdict

from thinkin.core.export import FIGURE_SUFFIXES, format_of, render
from thinkin.core.export.spreadsheet import encode_csv
from thinkin.core.hub.spec import short_name
from thinkin.core.present.blocks import Chart, Page, Panel, PanelGrid, Paragraph
from thinkin.core.present.captions import (
    curve_name,
    method_line,
    model_title,
    probe_labels,
    sample_line,
    task_title,
)
from thinkin.core.present.kind import RowGroup
from thinkin.core.present.study import sweep_table
from thinkin.core.present.study_rows import STUDY_KEY, study_key
from thinkin.core.results.privacy import shareable
from thinkin.core.results.study import Curve, StudyRun
from thinkin.core.study.curves import counted_items, summary_of
from thinkin.core.support.files import as_file, write_atomically
from thinkin.data.errors import InputError

_COLUMNS = (
    *STUDY_KEY,
    "language",
    "middle_share",
    "peak",
    "peak_layer",
    "accuracy",
    "n",
    "unshared_peak",
    "probe",
)
_READING = (
    "The share is of all tracked probability from half to nine tenths of the depth, and is left "
    "out where there is too little. Bars are the 95% interval at the peak's layer. Checkpoints are "
    "drawn equally far apart."
)


def export_checkpoints(runs: Sequence[StudyRun], path: Path | str) -> None:
    """The runs are in the order of training. The suffix names a figure, a table or a page."""
    suffix = format_of(path := as_file(path), (".csv", *FIGURE_SUFFIXES, ".html"))
    if not runs:
        raise InputError("There are no checkpoints to chart. Run a sweep first.")
    runs = shareable(runs)
    is_table = suffix == ".csv"
    content = encode_csv(_COLUMNS, _rows(runs)) if is_table else render(_page(runs), runs, suffix)
    write_atomically(path, content)


def _rows(runs: Sequence[StudyRun]) -> Iterator[RowGroup]:
    for index, run in enumerate(runs):
        whole = study_key(index, run) | {"accuracy": run.accuracy, "n": len(counted_items(run))}
        whole["probe"] = " · ".join(probe_labels(run))
        for code, own in summary_of(run).languages.items():
            yield whole | {"language": code} | asdict(own)


def _names(runs: Sequence[StudyRun]) -> tuple[str, dict[str, str]]:
    """The model, where the runs are revisions of one, and each checkpoint's label."""
    models = {run.model.partition("@")[0] for run in runs}
    if len(models) == 1:
        labels = {run.model: run.model.partition("@")[2] or "latest" for run in runs}
        return short_name(models.pop()), labels
    return "", {run.model: model_title(run, runs) for run in runs}


def _page(runs: Sequence[StudyRun]) -> Page:
    model, labels = _names(runs)
    settings: dict[str, list[StudyRun]] = {}
    for run in runs:
        settings.setdefault(task_title(run), []).append(run)
    panels = PanelGrid([[_panel(own, labels) for own in settings.values()]])
    heading = Paragraph(f"{model or 'Languages'} over checkpoints", "heading")
    tables = list(map(sweep_table, settings.values()))
    footnotes = [" · ".join((method_line(run), *probe_labels(run))) for run in runs]
    return Page(heading.text, [heading, panels], tables, footnotes=[_READING, *footnotes])


def _panel(runs: Sequence[StudyRun], labels: dict[str, str]) -> Panel:
    names = {code: curve_name(run, code) for run in runs for code in run.curves}
    shares = {code: Curve.exact(np.full(len(labels), np.nan)) for code in names}
    peaks = {code: Curve(*np.full((3, len(labels)), np.nan)) for code in names}
    for run in runs:
        step = list(labels).index(run.model)
        for code, own in summary_of(run).languages.items():
            curve, peak = run.curves[code], peaks[code]
            at = curve.mean.argmax()
            shares[code].mean[step] = np.nan if own.middle_share is None else own.middle_share
            peak.mean[step], peak.low[step], peak.high[step] = (
                own.peak,
                curve.low[at],
                curve.high[at],
            )
    steps, ticks = np.arange(len(labels)), list(labels.values())
    charts = [
        Chart("middle-layer share", steps, shares, names, ticks=ticks),
        Chart("peak probability", steps, peaks, ticks=ticks),
    ]
    return Panel(task_title(runs[0]), f"At the last checkpoint: {sample_line(runs[-1])}", charts)

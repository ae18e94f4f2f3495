"""Charts how each language's middle-layer share and peak change over a model's checkpoints."""

from collections.abc import Sequence
from functools import partial
from math import nan
from pathlib import Path
from typing import Any

from matplotlib.ticker import PercentFormatter

from thinkin.core.export import FIGURE_SUFFIXES, charts, format_of, page
from thinkin.core.export.canvas import Canvas, Drawing
from thinkin.core.export.fonts import shorten
from thinkin.core.export.spreadsheet import encode_csv, inert, study_key
from thinkin.core.export.study_page import add_study_summary
from thinkin.core.hub.spec import short_name
from thinkin.core.present import captions
from thinkin.core.results.privacy import shareable
from thinkin.core.results.study import StudyRun
from thinkin.core.study.curves import counted_items, summary_of
from thinkin.core.support.files import as_file, write_atomically
from thinkin.data.errors import InputError

_COLUMNS = "run model task source target language middle_share peak peak_layer accuracy n"
_COLUMNS += " unshared_peak"
_HEIGHT, _BETWEEN = 1.25, 0.18
_MAX_TICKS = 12


def export_checkpoints(runs: Sequence[StudyRun], path: Path | str) -> None:
    """The runs are in the order of training. The suffix names a figure, a table or a page."""
    suffix = format_of(path := as_file(path), (".csv", *FIGURE_SUFFIXES, ".html"))
    if not runs:
        raise InputError("There are no checkpoints to chart. Run a sweep first.")
    runs = shareable(runs)
    settings = len(set(map(captions.setting, runs)))
    width = charts.PANEL_WIDTH * max(1.5, min(settings, charts.MAX_COLUMNS))
    figure = Drawing(width, partial(_draw, runs=runs))
    if suffix == ".csv":
        content = _table(runs)
    elif suffix == ".html":
        body = page.new_page("Languages over checkpoints")
        page.add_figure(body, figure.render(".svg"), "Middle-layer share and peak by checkpoint")
        add_study_summary(body, runs)
        page.add_facts(body, runs)
        content = page.encode_page(body)
    else:
        content = figure.render(suffix)
    write_atomically(path, content)


def _table(runs: Sequence[StudyRun]) -> bytes:
    rows = (
        (
            *study_key(index, run),
            *(inert(code), own.middle_share, own.peak, own.peak_layer),
            *(run.accuracy, len(counted_items(run)), own.unshared_peak),
        )
        for index, run in enumerate(runs)
        for code, own in summary_of(run).languages.items()
    )
    return encode_csv(_COLUMNS, rows)


def _names(runs: Sequence[StudyRun]) -> tuple[str, dict[str, str]]:
    """The model, where the runs are revisions of one, and each checkpoint's label."""
    models = {run.model.partition("@")[0] for run in runs}
    if len(models) == 1:
        labels = {run.model: run.model.partition("@")[2] or "latest" for run in runs}
        return short_name(models.pop()), labels
    return "", {run.model: captions.model_title(run, runs) for run in runs}


def _draw(canvas: Canvas, runs: Sequence[StudyRun]) -> None:
    model, labels = _names(runs)
    settings: dict[str, list[StudyRun]] = {}
    for run in runs:
        settings.setdefault(captions.setting(run), []).append(run)
    rows = charts.in_rows(list(settings.values()))
    pitch = canvas.width / len(rows[0])
    below = 0.42 + charts.legend_height(max(len(run.curves) for run in runs))
    canvas.write(f"{model or 'Languages'} over checkpoints", 11, "black")
    canvas.top += 0.05
    for row in rows:
        for column, own in enumerate(row):
            place = column * pitch + charts.LEFT, below, pitch - charts.LEFT - charts.GAP
            _draw_setting(canvas, place, own, runs, labels)
        canvas.top += below + 2 * _HEIGHT + _BETWEEN + 0.9
    notes = (
        "The share is of all tracked probability from half to nine tenths of the depth, and is "
        "left out where there is too little. Bars are the 95% interval at the peak's layer.",
        f"Checkpoints are drawn equally far apart, and at most {_MAX_TICKS} are named.",
    )
    for line in dict.fromkeys((*notes, *map(captions.method, runs))):
        canvas.write(line, 6)


def _draw_setting(
    canvas: Canvas,
    place: tuple[float, float, float],
    own: Sequence[StudyRun],
    everything: Sequence[StudyRun],
    labels: dict[str, str],
) -> None:
    left, below, width = place
    pens = charts.pens_for(code for run in everything for code in run.curves)
    codes = list(dict.fromkeys(code for run in own for code in run.curves))
    titles = captions.setting(own[0]), f"At the last checkpoint: {captions.sample(own[-1])}"
    key = [(captions.curve_name(own[0], code), pens[code]) for code in codes]
    charts.draw_heading(canvas, left, width, titles, key)
    share = charts.plot_area(canvas, left, below, width, _HEIGHT)
    peak = charts.plot_area(canvas, left, below + _HEIGHT + _BETWEEN, width, _HEIGHT)
    steps = [list(labels).index(run.model) for run in own]
    summaries = [summary_of(run).languages for run in own]
    for code in codes:
        pen: dict[str, Any] = pens[code] | {"marker": "o", "markersize": 3, "clip_on": False}
        shares = (s[code].middle_share if code in s else None for s in summaries)
        share.plot(steps, [nan if value is None else value for value in shares], **pen)
        peak.plot(steps, [s[code].peak if code in s else nan for s in summaries], **pen)
        for step, run in zip(steps, own, strict=True):
            if curve := run.curves.get(code):
                at = curve.mean.argmax()
                peak.vlines(step, curve.low[at], curve.high[at], pen["color"], lw=2.5, alpha=0.35)
    share.set(ylim=(0, 1), ylabel="middle-layer share")
    share.yaxis.set_major_formatter(PercentFormatter(1))
    top = charts.ceiling(curve for run in everything for curve in run.curves.values())
    peak.set(ylim=(0, top), ylabel="peak probability")
    ticks = range(len(labels) - 1, -1, -1 - (len(labels) - 1) // _MAX_TICKS)
    # Checkpoints' names tend to differ at the end, so it is the start that is cut.
    names = [shorten(label, 7, 1, keep_end=True) for label in labels.values()]
    for axes in share, peak:
        axes.set_xlim(-0.3, len(labels) - 0.7)
    share.set_xticks(ticks, [""] * len(ticks))
    peak.set_xticks(
        ticks, [names[tick] for tick in ticks], rotation=40, ha="right", rotation_mode="anchor"
    )

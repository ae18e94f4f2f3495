"""The figure of a study: a panel for each model and setting, on one probability scale."""

from collections.abc import Sequence

from thinkin.core.export.canvas import Canvas, Drawing
from thinkin.core.export.charts import PANEL_WIDTH, Panel, draw_panels, in_rows
from thinkin.core.present import captions
from thinkin.core.present.window import WHOLE, Window
from thinkin.core.results.study import Curve, StudyRun

_MAX_NOTES = 8


def study_figure(runs: Sequence[StudyRun], window: Window = WHOLE) -> Drawing:
    """With several settings, each model has a row and each setting a column."""
    settings = list(dict.fromkeys(map(captions.setting, runs)))
    groups: dict[str, list[Panel]] = {}
    for run in sorted(runs, key=lambda run: settings.index(captions.setting(run))):
        model = captions.model_title(run, runs)
        if len(settings) == 1:
            groups.setdefault("", []).append(_panel(run, model, captions.sample(run), window))
        else:
            subtitle = f"{captions.sample(run)} · {model}"
            groups.setdefault(model, []).append(
                _panel(run, captions.setting(run), subtitle, window)
            )
    rows = [row for panels in groups.values() for row in in_rows(panels)]

    def draw(canvas: Canvas) -> None:
        if len(settings) == 1:
            canvas.write(settings[0], 11, "black")
            canvas.top += 0.05
        draw_panels(canvas, rows)
        for line in _footnotes(runs, window):
            canvas.write(line, 6)

    return Drawing(PANEL_WIDTH * max(1.5, *map(len, rows)), draw)


def _panel(run: StudyRun, title: str, subtitle: str, window: Window) -> Panel:
    rows = window.rows(run)

    def cut(curve: Curve) -> Curve:
        return Curve(curve.mean[rows], curve.low[rows], curve.high[rows])

    return Panel(
        title,
        subtitle,
        "mean probability",
        run.layers[rows],
        {code: cut(curve) for code, curve in run.curves.items()},
        {code: captions.curve_name(run, code) for code in run.curves},
        {code: cut(curve) for code, curve in run.control.items()},
        cut(run.entropy) if run.entropy else None,
    )


def _footnotes(runs: Sequence[StudyRun], window: Window) -> list[str]:
    lines = [*map(captions.method, runs), *(line for run in runs for line in window.omissions(run))]
    if any(run.control for run in runs):
        lines.append("A control is another row's word after the same prompt: the chance level.")
    lines += captions.source_notes(runs)
    notes = captions.notes_of(runs)
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"The HTML page has {len(notes) - _MAX_NOTES:,} more notes."]
    return list(dict.fromkeys((*lines, *notes, *map(captions.provenance, runs))))

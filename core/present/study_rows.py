"""Studies as a tidy table, with one observation a row."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from thinkin.core.present.grid_rows import spaced
from thinkin.core.present.kind import RowGroup, settings_rows
from thinkin.core.present.remarks import study_remarks
from thinkin.core.present.window import Window
from thinkin.core.results.study import StudyRun
from thinkin.core.study.curves import counted_items, summary_of
from thinkin.core.support.text import token_label

STUDY_KEY = ("run", "model", "task", "source", "target")
STUDY_COLUMNS = (*STUDY_KEY, "measure", "language", "row", "text", "layer", "value", "low", "high")


def study_key(index: int, run: StudyRun) -> RowGroup:
    """The columns that say which run a row belongs to."""
    return {"run": index} | {name: getattr(run, name) for name in STUDY_KEY[1:]}


def study_rows(runs: Sequence[StudyRun], window: Window) -> Iterator[RowGroup]:
    """Every run's curves come before any items, so that they are in reach of any spreadsheet."""
    for part in settings_rows, _summary_rows, _curve_rows, _item_rows:
        for index, run in enumerate(runs):
            key = study_key(index, run)
            yield from (key | rows for rows in part(run, window))


def _summary_rows(run: StudyRun, _: Window) -> Iterator[RowGroup]:
    summary = summary_of(run)
    yield {"measure": "note", "text": [*study_remarks(run, summary), *run.notes]}
    yield {"measure": "n", "value": len(counted_items(run))}
    yield {"measure": "accuracy", "value": run.accuracy}
    for code, own in summary.languages.items():
        for name, value in asdict(own).items():
            if isinstance(value, str):
                yield {"measure": name, "language": code, "text": token_label(value)}
            elif value is not None:
                yield {"measure": name, "language": code, "value": value}
    if (layer := summary.takeover_layer) is not None:
        yield {"measure": "takeover_layer", "language": summary.target, "value": layer}


def _curve_rows(run: StudyRun, window: Window) -> Iterator[RowGroup]:
    shown, entropy = window.rows(run), {"": run.entropy} if run.entropy else {}
    for name, curves in ("probability", run.curves), ("control", run.control), ("entropy", entropy):
        for code, whole in curves.items():
            curve = whole[shown]
            place = {"measure": f"mean_{name}", "language": code, "layer": run.layers[shown]}
            yield place | {"value": curve.mean, "low": curve.low, "high": curve.high}


def _item_rows(run: StudyRun, window: Window) -> Iterator[RowGroup]:
    shown = window.rows(run)
    layers = run.layers[shown]
    for item in run.items:

        def rows(measure: str, row: int = item.row, **columns: object) -> RowGroup:
            return {"measure": f"item_{measure}", "row": row, **columns}

        yield rows("prompt", text=item.prompt)
        yield rows("token_ids", text=spaced(item.token_ids))
        yield rows("correct", value=int(item.correct))
        yield from (rows("overlap", language=first, text=second) for first, second in item.overlaps)
        yield from (rows("shared", language=code) for code in item.shared)
        for side, words in ("", item.words), ("control_", item.control):
            for code, word in words.items():
                own: RowGroup = {"language": code, "text": word.typed}
                sequences = " | ".join(map(spaced, word.sequences))
                yield rows(f"{side}sequences", language=code, text=sequences)
                yield rows(f"{side}predicted", **own, value=int(word.predicted))
                yield rows(f"{side}logprob", **own, layer=layers, value=word.logprob[shown])
        yield rows("entropy", layer=layers, value=item.entropy[shown])

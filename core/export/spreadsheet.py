"""Results as tidy CSV: one observation a row, and no cell that a spreadsheet would run."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from msgspec.structs import asdict

from thinkin.core.present.captions import settings_of, study_notes
from thinkin.core.present.window import WHOLE, Window
from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Array, Run
from thinkin.core.results.study import Curve, StudyItem, StudyRun
from thinkin.core.results.words import WordScore
from thinkin.core.study.curves import counted_items, summary_of
from thinkin.core.support.text import printable, token_label

Row = tuple[object, ...]

EXCEL_ROWS = 1_048_576
_EXCEL_CELL = 16_000  # characters, so under its 32,767 UTF-16 units whatever they are

# Excel splits at semicolons in much of Europe, and reads full-width signs as ASCII in Japan.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""")

_LENS_COLUMNS = "run model measure label layer position input_id input_token token_id text value"
_STUDY_COLUMNS = "run model task source target measure language row text layer value low high"


@lru_cache(maxsize=1 << 16)
def inert(text: str) -> str:
    """Visible text, with an apostrophe wherever a formula could start."""
    return _FORMULA.sub(r"\1'", printable(text))


def encode_csv(columns: str, rows: Iterable[Row]) -> bytes:
    """Excel needs the byte order mark to read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns.split())
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def _numbers(values: Array) -> list[str]:
    """Nine digits give back a float32 exactly."""
    return [f"{value:.9g}" for value in values.ravel().tolist()]


def _pieces(text: str) -> list[str]:
    text = printable(text)
    return [inert(text[at : at + _EXCEL_CELL]) for at in range(0, len(text) or 1, _EXCEL_CELL)]


def _about(run: Run, window: Window) -> Iterator[tuple[str, str]]:
    yield from settings_of(run).items()
    yield from (("note", omission) for omission in window.omissions(run))


def _spelling(word: WordScore) -> str:
    return inert(word.typed)


def _ids(token_ids: Sequence[int]) -> str:
    return " ".join(map(str, token_ids))


def lens_csv(grids: Sequence[Grid], window: Window = WHOLE) -> bytes:
    return encode_csv(
        _LENS_COLUMNS,
        (
            (index, model, *row)
            for index, grid in enumerate(grids)
            for model in [inert(grid.model)]
            for part in (_prompt_rows, _cell_rows)
            for row in part(grid, window)
        ),
    )


def _prompt_rows(grid: Grid, window: Window) -> Iterator[Row]:
    def row(measure: str, label: object, text: str, layer: str = "", value: str = "") -> Row:
        return measure, label, layer, "", "", "", "", text, value

    for name, text in *_about(grid, window), ("prompt", grid.prompt):
        yield from (row(name, "", piece) for piece in _pieces(text))
    for first, second in grid.overlaps:
        yield row("overlap", inert(first), inert(second))
    if grid.shift:
        for index, value in enumerate(_numbers(np.array(grid.shift.vector))):
            yield row("shift_vector", index, "", str(grid.shift.layer), value)
    shown = window.rows(grid)
    for code, word in grid.words.items():
        label = inert(code)
        yield from (row("word_sequence", label, _ids(ids)) for ids in word.sequences)
        yield row("word_predicted", label, _spelling(word), value=str(int(word.predicted)))
        by_layer = zip(_numbers(grid.layers[shown]), _numbers(word.logprob[shown]), strict=True)
        yield from (row("word_logprob", label, _spelling(word), *pair) for pair in by_layer)
        for at in range(len(word.likeliest))[shown]:
            spelling = inert(token_label(word.spelling_at(at)))
            yield row("word_likeliest", label, spelling, f"{grid.layers[at]:.9g}")


def _cell_rows(grid: Grid, window: Window) -> Iterator[Row]:
    rows, positions = window.rows(grid), window.positions(grid)
    layers = _numbers(grid.layers[rows])
    inputs = [(p, grid.token_ids[p], inert(token_label(grid.tokens[p]))) for p in positions]
    texts = grid.vocabulary | dict(zip(grid.token_ids, grid.tokens, strict=True))
    tokens = {token: (token, inert(token_label(text))) for token, text in texts.items()}

    def cells(measure: str, label: object, values: Array, ids: Array | None) -> Iterator[Row]:
        shown = rows, slice(positions.start, positions.stop)
        numbers = _numbers(values[shown])
        about: Sequence[Row] = [("", "")] * len(numbers)
        if ids is not None:
            about = [tokens[i] for i in np.broadcast_to(ids, values.shape)[shown].ravel().tolist()]
        places = product(layers, inputs[: values[shown].shape[1]])
        for (layer, given), token, number in zip(places, about, numbers, strict=True):
            yield measure, label, layer, *given, *token, number

    for k in range(grid.top_ids.shape[2]):
        yield from cells("top_probability", k + 1, grid.top_probs[..., k], grid.top_ids[..., k])
    yield from cells("entropy", "", grid.entropy, None)
    yield from cells("kl", "", grid.kl, None)
    tracks = [("next", grid.next_token, np.array(grid.token_ids[1:], dtype=int))]
    tracks += [("pin", track, np.array(token)) for token, track in grid.pins.items()]
    for name, track, ids in tracks:
        yield from cells(f"{name}_logprob", "", track.logprob, ids)
        yield from cells(f"{name}_rank", "", track.rank, ids)
    for code, shares in grid.languages.items():
        yield from cells("language_share", inert(code), shares, None)


def study_key(index: int, run: StudyRun) -> Row:
    """The columns that say which run a row belongs to."""
    return index, *map(inert, (run.model, run.task, run.source or "", run.target))


def study_csv(runs: Sequence[StudyRun], window: Window = WHOLE) -> bytes:
    """Every run's curves come before any items, so that they are in reach of any spreadsheet."""
    return encode_csv(
        _STUDY_COLUMNS,
        (
            (*key, *row)
            for part in (_run_rows, _item_rows)
            for index, run in enumerate(runs)
            for key in [study_key(index, run)]
            for row in part(run, window)
        ),
    )


def _single(
    measure: str, language: str = "", row: object = "", text: str = "", value: object = ""
) -> Row:
    return measure, inert(language), row, text, "", value, "", ""


def _run_rows(run: StudyRun, window: Window) -> Iterator[Row]:
    summary = summary_of(run)
    notes = (("note", note) for note in study_notes(run, summary))
    for name, text in *_about(run, window), *notes:
        yield from (_single(name, text=piece) for piece in _pieces(text))
    yield _single("n", value=len(counted_items(run)))
    yield _single("accuracy", value=run.accuracy)
    for code, language in summary.languages.items():
        for name, value in asdict(language).items():
            if isinstance(value, str):
                yield _single(name, code, text=inert(token_label(value)))
            elif value is not None:
                yield _single(name, code, value=value)
    if summary.takeover_layer is not None:
        yield _single("takeover_layer", summary.target or "", value=summary.takeover_layer)
    curves: dict[str, Mapping[str, Curve]] = {
        "mean_probability": run.curves,
        "mean_control": run.control,
        "mean_entropy": {"": run.entropy} if run.entropy else {},
    }
    for measure, by_language in curves.items():
        for code, curve in by_language.items():
            arrays = run.layers, curve.mean, curve.low, curve.high
            for numbers in zip(*(_numbers(a[window.rows(run)]) for a in arrays), strict=True):
                yield measure, inert(code), "", "", *numbers


def _item_rows(run: StudyRun, window: Window) -> Iterator[Row]:
    shown = window.rows(run)
    layers = _numbers(run.layers[shown])

    def series(measure: str, code: str, item: StudyItem, text: str, values: Array) -> list[Row]:
        start = measure, inert(code), item.row, text
        return [(*start, *at, "", "") for at in zip(layers, _numbers(values[shown]), strict=True)]

    for item in run.items:
        for name, text in ("item_prompt", item.prompt), ("item_token_ids", _ids(item.token_ids)):
            yield from (_single(name, "", item.row, piece) for piece in _pieces(text))
        yield _single("item_correct", "", item.row, value=int(item.correct))
        for first, second in item.overlaps:
            yield _single("item_overlap", first, item.row, inert(second))
        yield from (_single("item_shared", code, item.row) for code in item.shared)
        for name, words in ("item", item.words), ("item_control", item.control):
            for code, word in words.items():
                sequences = " | ".join(map(_ids, word.sequences))
                yield _single(f"{name}_sequences", code, item.row, sequences)
                spelling = _spelling(word)
                yield _single(f"{name}_predicted", code, item.row, spelling, int(word.predicted))
                yield from series(f"{name}_logprob", code, item, spelling, word.logprob)
        yield from series("item_entropy", "", item, "", item.entropy)

"""Saves and opens results as JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from thinkin.core.interventions.shift import ShiftTrial
from thinkin.core.results.grid import Grid
from thinkin.core.results.privacy import home_as_tilde
from thinkin.core.results.run import Array, Run
from thinkin.core.results.study import StudyRun
from thinkin.core.results.words import Scores, WordScore
from thinkin.core.support.files import as_file, write_atomically
from thinkin.core.support.limits import MAX_RESULT_BYTES
from thinkin.core.support.text import format_bytes
from thinkin.data.errors import InputError

FORMAT = 1

_KINDS: dict[str, Any] = {"lens": Grid, "study": StudyRun, "scores": Scores, "shift": ShiftTrial}
_RunType = TypeVar("_RunType")


class _Header(msgspec.Struct):
    format: int
    kind: Any = ""


class _Document(msgspec.Struct, Generic[_RunType]):
    format: int
    kind: str
    runs: list[_RunType]


def _to_list(array: Array) -> Any:
    if not np.isfinite(array).all():
        raise ValueError("a result holds a number that is not finite")
    return array.tolist()


def _to_array(_: type, value: Any) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "if":
        raise ValueError("expected an array of numbers")
    return array


def encode_result(runs: Run | Sequence[Run]) -> bytes:
    runs = listed(runs)
    kind = next(name for name, struct in _KINDS.items() if isinstance(runs[0], struct))
    saved = [replace(run, model=home_as_tilde(run.model)) for run in runs]
    for run in saved:
        if isinstance(run, StudyRun):
            run.cached = msgspec.UNSET
    return msgspec.json.encode(_Document(FORMAT, kind, saved), enc_hook=_to_list) + b"\n"


def listed(runs: Run | Sequence[Run]) -> Sequence[Run]:
    """One result, or several of one kind."""
    runs = runs if isinstance(runs, Sequence) else [runs]
    if not runs:
        raise InputError("There is no result yet. Run the lens or a study first.")
    if len(kinds := {type(run) for run in runs}) > 1 or not kinds <= {*_KINDS.values()}:
        given = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise InputError(f"A file holds grids, scores or studies of one kind, not {given}.")
    return runs


def save_result(runs: Run | Sequence[Run], path: Path | str) -> None:
    """Write results of one kind as one JSON document."""
    write_atomically(as_file(path), encode_result(runs))


def open_result(path: Path | str) -> list[Any]:
    """Read the runs of a saved document, which are of one kind. Needs no model."""
    path = Path(path)
    try:
        if (size := path.stat().st_size) > MAX_RESULT_BYTES:
            raise InputError(
                f"{path} is {format_bytes(size)} and the limit for a result is "
                f"{format_bytes(MAX_RESULT_BYTES)}. Save fewer models in each file."
            )
        content = path.read_bytes()
        return _decode(content.decode(json.detect_encoding(content)), path)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or is not a thinkin result ({error}). "
            "Make one with `thinkin lens` or `thinkin study` and `-o FILE.json`."
        ) from error


def _decode(text: str, path: Path) -> list[Any]:
    header = msgspec.json.decode(text, type=_Header)
    if header.format > FORMAT:
        raise InputError(
            f"{path} has format {header.format} and this thinkin reads up to {FORMAT}. "
            "Upgrade thinkin."
        )
    if not isinstance(header.kind, str) or header.kind not in _KINDS:
        raise ValueError(f"unknown kind {header.kind!r}")
    document: Any = _Document.__class_getitem__(_KINDS[header.kind])  # type: ignore[attr-defined]
    runs: list[Any] = msgspec.json.decode(text, type=document, dec_hook=_to_array).runs
    if not runs:
        raise ValueError("it has no runs")
    for run in runs:
        if run.layers.ndim != 1 or len(run.layers) < 2:
            raise ValueError("its layers are not a list")
        shapes = _SHAPES[header.kind](run) if header.kind in _SHAPES else ()
        if any(array.shape != shape for array, shape in shapes):
            raise ValueError("its arrays do not match its layers and tokens")
    return runs


def _grid_shapes(grid: Grid) -> Iterator[tuple[Array, tuple[int, ...]]]:
    layers, positions = cells = len(grid.layers), len(grid.token_ids)
    if not positions or len(grid.tokens) != positions or len(grid.offsets) not in (0, positions):
        raise ValueError("its tokens and token ids do not match")
    ids = {*np.unique(grid.top_ids).tolist(), *grid.pins}
    if not grid.top_ids.size or not ids <= grid.vocabulary.keys():
        raise ValueError("some of its tokens have no text")
    for top in grid.top_ids, grid.top_probs:
        yield top, (*cells, *(grid.top_ids.shape[2:3] or (1,)))
    for array in grid.entropy, grid.kl, *grid.languages.values():
        yield array, cells
    for pin in grid.pins.values():
        yield from ((pin.logprob, cells), (pin.rank, cells))
    for array in grid.next_token.logprob, grid.next_token.rank:
        yield array, (layers, positions - 1)
    yield from _word_shapes(grid.words.values(), grid)


def _word_shapes(words: Iterable[WordScore], run: Run) -> Iterator[tuple[Array, tuple[int, ...]]]:
    for word in words:
        named = all(index in range(len(word.spellings)) for index in word.likeliest)
        if not named or len(word.likeliest) not in (0, len(run.layers)):
            raise ValueError(f"the spellings of {word.text!r} do not match its layers")
        yield word.logprob, (len(run.layers),)


def _scores_shapes(scores: Scores) -> Iterator[tuple[Array, tuple[int, ...]]]:
    count = len(scores.prompts)
    if not count or {len(scores.words), len(scores.token_ids)} != {count}:
        raise ValueError("its prompts and words do not match")
    yield scores.entropy, (count, len(scores.layers))
    for words in scores.words:
        if words.keys() != scores.words[0].keys():
            raise ValueError("its prompts track different languages")
        yield from _word_shapes(words.values(), scores)


def _study_shapes(run: StudyRun) -> Iterator[tuple[Array, tuple[int, ...]]]:
    by_layer = (len(run.layers),)
    for curve in filter(None, (*run.curves.values(), *run.control.values(), run.entropy)):
        yield from ((array, by_layer) for array in (curve.mean, curve.low, curve.high))
    for item in run.items:
        if not run.curves.keys() <= item.words.keys():
            raise ValueError(f"row {item.row} lacks a tracked language")
        yield item.entropy, by_layer
        yield from _word_shapes((*item.words.values(), *item.control.values()), run)


_SHAPES: dict[str, Any] = {"lens": _grid_shapes, "study": _study_shapes, "scores": _scores_shapes}

"""Saves and opens results as JSON."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from thinkin.core.files import write_atomically
from thinkin.core.limits import MAX_RESULT_BYTES
from thinkin.core.results import Array, Grid, StudyRun
from thinkin.core.text import format_bytes
from thinkin.data.errors import InputError

FORMAT = 1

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


def encode_result(runs: Sequence[Grid] | Sequence[StudyRun]) -> bytes:
    kind = "lens" if isinstance(runs[0], Grid) else "study"
    return msgspec.json.encode(_Document(FORMAT, kind, list(runs)), enc_hook=_to_list) + b"\n"


def save_result(runs: Sequence[Grid] | Sequence[StudyRun], path: Path | str) -> None:
    """Write grids or study runs as one JSON document."""
    write_atomically(Path(path), encode_result(runs))


def open_result(path: Path | str) -> list[Grid] | list[StudyRun]:
    """Read the runs of a saved document. Needs no model."""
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


def would_lose_a_model(runs: Sequence[Grid] | Sequence[StudyRun], path: Path) -> bool:
    """Whether `path` holds a model that `runs` lack, or anything that is not a result."""
    if not path.is_file() or not path.stat().st_size:
        return False
    try:
        return not {run.model for run in open_result(path)} <= {run.model for run in runs}
    except InputError:
        return True


def _decode(text: str, path: Path) -> list[Grid] | list[StudyRun]:
    header = msgspec.json.decode(text, type=_Header)
    if header.format > FORMAT:
        raise InputError(
            f"{path} has format {header.format} and this thinkin reads up to {FORMAT}. "
            "Upgrade thinkin."
        )
    if header.kind == "shift":
        raise InputError(
            f"{path} holds a shift's counts, and has no heatmap or curve to show. "
            "For those, give `thinkin shift` a prompt."
        )
    if header.kind not in ("lens", "study"):
        raise ValueError(f"unknown kind {header.kind!r}")
    document: Any = _Document[Grid] if header.kind == "lens" else _Document[StudyRun]
    runs: list[Any] = msgspec.json.decode(text, type=document, dec_hook=_to_array).runs
    if not runs:
        raise ValueError("it has no runs")
    for run in runs:
        if run.layers.ndim != 1 or len(run.layers) < 2:
            raise ValueError("its layers are not a list")
        shapes = _grid_shapes(run) if header.kind == "lens" else _study_shapes(run)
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
    for word in grid.words.values():
        yield word.logprob, (layers,)


def _study_shapes(run: StudyRun) -> Iterator[tuple[Array, tuple[int, ...]]]:
    by_layer = (len(run.layers),)
    for curve in filter(None, (*run.curves.values(), *run.control.values(), run.entropy)):
        yield from ((array, by_layer) for array in (curve.mean, curve.low, curve.high))
    for item in run.items:
        if not run.curves.keys() <= item.words.keys():
            raise ValueError(f"row {item.row} lacks a tracked language")
        yield item.entropy, by_layer
        for word in *item.words.values(), *item.control.values():
            yield word.logprob, by_layer

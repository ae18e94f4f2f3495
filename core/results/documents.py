"""Saves and opens results as JSON."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from thinkin.core.plugins import RESULT_KINDS
from thinkin.core.results.privacy import as_saved
from thinkin.core.results.run import Array, Run
from thinkin.core.support.files import as_file, write_atomically
from thinkin.core.support.limits import MAX_RESULT_BYTES
from thinkin.core.support.text import format_bytes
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


def encode_result(runs: Run | Sequence[Run]) -> bytes:
    saved = list(map(as_saved, listed(runs)))
    return msgspec.json.encode(_Document(FORMAT, saved[0].kind, saved), enc_hook=_to_list) + b"\n"


def listed(runs: Run | Sequence[Run]) -> Sequence[Run]:
    """One result, or several of one kind."""
    runs = runs if isinstance(runs, Sequence) else [runs]
    if not runs:
        raise InputError("There is no result yet. Run the lens or a study first.")
    if len(kinds := {type(run) for run in runs}) > 1 or not getattr(runs[0], "kind", ""):
        given = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise InputError(f"A file holds results of one kind, not {given}.")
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
    if not isinstance(header.kind, str) or header.kind not in RESULT_KINDS:
        raise ValueError(f"unknown kind {header.kind!r}, which another package may add")
    run_type = RESULT_KINDS[header.kind].run_type
    document: Any = _Document.__class_getitem__(run_type)  # type: ignore[attr-defined]
    runs: list[Any] = msgspec.json.decode(text, type=document, dec_hook=_to_array).runs
    if not runs:
        raise ValueError("it has no runs")
    for run in runs:
        if run.layers.ndim != 1 or len(run.layers) < 2:
            raise ValueError("its layers are not a list")
        run.check()
        run.probe = replace(run.probe, sublayers=bool(run.layers[1] == 0.5))  # for 0.3 and before
    return runs

"""Writes a tidy table as CSV, with no cell that a spreadsheet would run."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from thinkin.core.present.kind import RowGroup
from thinkin.core.results.run import Array
from thinkin.core.support.text import printable

EXCEL_ROWS = 1_048_576
_EXCEL_CELL = 16_000  # characters, so under its 32,767 UTF-16 units whatever they are

# Excel splits at semicolons in much of Europe, and reads full-width signs as ASCII in Japan.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""")


@lru_cache(maxsize=1 << 16)
def inert(text: str) -> str:
    """Visible text, with an apostrophe wherever a formula could start."""
    return _FORMULA.sub(r"\1'", printable(text))


def encode_csv(columns: Sequence[str], groups: Iterable[RowGroup]) -> bytes:
    """Excel needs the byte order mark to read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for group in groups:
        lists = {k: _cells(v) for k, v in group.items() if isinstance(v, list | np.ndarray)}
        if not lists and len(long := printable(group.get("text") or "")) > _EXCEL_CELL:
            pieces = [long[at : at + _EXCEL_CELL] for at in range(0, len(long), _EXCEL_CELL)]
            lists = {"text": _cells(pieces)}
        row = ["" if name in lists else _cell(group.get(name)) for name in columns]
        if lists:
            each = (lists.get(name, repeat(cell)) for name, cell in zip(columns, row, strict=True))
            writer.writerows(zip(*each, strict=False))
        else:
            writer.writerow(row)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> object:
    return inert(value) if isinstance(value, str) else value


def _cells(values: list[Any] | Array) -> list[Any]:
    """Nine digits give back a float32 exactly."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return [f"{value:.9g}" for value in values.tolist()]
    if isinstance(values, np.ndarray) and values.dtype.kind == "i":
        return list(values.tolist())
    return list(map(_cell, values))

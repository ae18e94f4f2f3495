"""Splitting CSV and TSV text into cells.

The `csv` module cannot serve: a cloze sentence typed as `"__" is a drink.` starts with a quote
without being a quoted cell, and `csv` either drops those quotes or refuses the line.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from thinkin.data.errors import InputError

MAX_COLUMNS = 1000


def split_rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Rows with their numbers. A cell counts as quoted only if its quote closes at its end."""
    cell_pattern = re.compile(
        rf'(?: *+"(?P<quoted>(?:[^"]++|"")*+)" *+|(?P<bare>[^{delimiter}\r\n]*+))'
        rf"(?:(?P<more>{delimiter})|(?P<line_ends>[\r\n]++)|\Z)"
    )
    number = 1
    cells: list[str] = []
    for match in cell_pattern.finditer(text):
        quoted, bare, more, line_ends = match.groups()
        if quoted is not None:
            cells.append(quoted.replace('""', '"').replace("\r\n", "\n"))
        elif bare.count('"') == 1 and bare.lstrip().startswith('"'):
            raise InputError(
                f"{path}, row {number}: a quote opens and does not close in its cell. "
                "Put the whole cell in quotes, and double each quote inside it."
            )
        else:
            cells.append(bare)
        if len(cells) > MAX_COLUMNS:
            raise InputError(
                f"{path}, row {number}: more than {MAX_COLUMNS:,} columns. Remove the unused ones."
            )
        if not more:
            yield number, cells
            cells = []
            if line_ends:
                number += line_ends.count("\n") or len(line_ends)

"""Finding the header and the rows in a CSV, TSV or xlsx file, as people save them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from thinkin.data.delimited import split_rows
from thinkin.data.errors import InputError
from thinkin.data.files import HEADER_SEARCH_ROWS, MAX_ROWS, decode, read_bytes, too_many_rows
from thinkin.data.workbook import read_sheets

# How much a row looks like the header: 0 for not at all.
HeaderScore = Callable[[Sequence[str]], int]
_Rows = Iterable[tuple[int, list[str]]]


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: list[str]  # one for each column, not stripped


class InputTable(NamedTuple):
    header: list[str]
    rows: list[Row]


class _Header(NamedTuple):
    score: int
    number: int
    cells: list[str]


def read_table(
    path: Path,
    score: HeaderScore,
    example_header: str,
    encoding: str | None = None,
    other_layout: Callable[[str, Path], InputTable | None] = lambda *_: None,
) -> InputTable:
    """The filled rows under the row that scores best as a header."""
    content = read_bytes(path)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an xls or password-protected workbook. Save it as xlsx.")
    if content.startswith(b"PK\x03\x04"):
        table = _read_workbook(content, path, score)
    else:
        text = decode(content, path, encoding)
        table = other_layout(text, path) or _read_text(text, path, score)
    if table is None:
        raise InputError(f"{path} has no header row. Start it with one like: {example_header}")
    if not table.rows:
        raise InputError(f"{path} has nothing under its header. Add at least one row.")
    return table


def _read_workbook(content: bytes, path: Path, score: HeaderScore) -> InputTable | None:
    for sheet in read_sheets(content, path):
        header = _find_header(sheet, score)
        if header.score:
            return _table_under(header, sheet, path)
    return None


def _read_text(text: str, path: Path, score: HeaderScore) -> InputTable | None:
    delimiters = "\t,;" if path.suffix.lower() == ".tsv" else ",;\t"
    headers = {each: _find_header(split_rows(text, each, path), score) for each in delimiters}
    delimiter, header = max(headers.items(), key=lambda pair: pair[1].score)
    if not header.score:
        return None
    rows = _checked(split_rows(text, delimiter, path), header, delimiter, path)
    return _table_under(header, rows, path)


def _find_header(rows: _Rows, score: HeaderScore) -> _Header:
    """A row under a row of words is no header, though `it` and `es` name languages."""
    best, widths_of_words = _Header(0, 0, []), set()
    # A wrong delimiter can break the quoting. With the right one, the full read reports it.
    with suppress(InputError):
        for number, cells in islice(rows, HEADER_SEARCH_ROWS):
            filled = [cell.strip() for cell in cells if cell.strip()]
            points = score([cell.strip() for cell in cells])
            if points > best.score and len(filled) not in widths_of_words:
                best = _Header(points, number, cells)
            if _looks_like_words(filled):
                widths_of_words.add(len(filled))
    return best


def _looks_like_words(cells: Sequence[str]) -> bool:
    """Titles and captions start with a capital, or have a number or a colon in them."""
    is_caption = any(c.isdigit() or c in ":：#=" for c in "".join(cells))
    return len(cells) > 1 and not is_caption and not cells[0][0].isupper()


def _checked(
    rows: _Rows, header: _Header, delimiter: str, path: Path
) -> Iterator[tuple[int, list[str]]]:
    """Refuse rows that overflow the header, and drop a space that follows every delimiter."""
    width = len(header.cells)
    spaced = width > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
    for number, cells in rows:
        if number > header.number and "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, row {number}: {len(cells)} cells, but the header has {width}. "
                f"Put quotes around any cell that contains {delimiter!r}."
            )
        if spaced:
            cells[1:] = [cell.removeprefix(" ") for cell in cells[1:]]
        yield number, cells


def _table_under(header: _Header, rows: _Rows, path: Path) -> InputTable:
    width = len(header.cells)
    body: list[Row] = []
    for number, cells in rows:
        if number <= header.number or not "".join(cells[:width]).strip():
            continue
        # Joined files repeat their header, and a table pasted from a chat ends in a fence.
        if (width > 1 and cells == header.cells) or cells == ["```"]:
            continue
        if len(body) == MAX_ROWS:
            raise too_many_rows(path)
        body.append(Row(number, cells[:width] + [""] * (width - len(cells))))
    return InputTable([cell.strip() for cell in header.cells], body)

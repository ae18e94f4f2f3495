"""What each column of a word list or prompt table holds, going by its heading."""

import ast
import re
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from thinkin.data.errors import InputError
from thinkin.data.languages import language_code
from thinkin.data.spelling import split_bars, tidy
from thinkin.data.table import InputTable

Kind = Literal["word", "synonym", "cloze", "prompt_masked", "prompt"]

_SUFFIXES: dict[Kind, re.Pattern[str]] = {
    "synonym": re.compile(r"(.+?)[ _-]?(?:\d{1,2}|synonyms?)"),
    "cloze": re.compile(r"(.+?)[ _-]?cloze"),
    "prompt_masked": re.compile(r"(.+?)[ _-]?prompt[ _-]?masked"),
    "prompt": re.compile(r"(.+?)[ _-]?prompt"),
    "word": re.compile(r"(.+)"),
}
_CODE_SHAPE = re.compile(r"[a-z]{2,3}")
_LIST = re.compile(r"""\[\s*+(?:(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\s*+,?\s*+)*+\]""")
_LONGEST_HEADING = 60
# Indonesian and Norwegian, unless the column numbers the rows.
_NUMBERING_HEADINGS = {"id", "no"}


class Column(NamedTuple):
    language: str
    kind: Kind


def parse_heading(heading: str, *, any_code: bool = False) -> Column | None:
    """With `any_code`, two or three letters count as a language even if it is unknown."""
    if len(heading) > _LONGEST_HEADING:
        return None
    for kind, pattern in _SUFFIXES.items():
        if match := pattern.fullmatch(heading.lower()):
            if code := language_code(match[1]):
                return Column(code, kind)
            if any_code and _CODE_SHAPE.fullmatch(match[1]):
                return Column(match[1], kind)
    return None


def count_language_columns(headings: Sequence[str]) -> int:
    """How many different columns of known languages these headings name."""
    return len({parse_heading(heading) for heading in headings} - {None})


def language_columns(table: InputTable, path: Path, *, any_code: bool) -> dict[int, Column]:
    """The columns that belong to a language with a word column, by position."""
    columns: dict[int, Column] = {}
    for index, heading in enumerate(table.header):
        column = parse_heading(heading, any_code=any_code)
        if column is None or _numbers_the_rows(table, index):
            continue
        if column.kind != "synonym" and column in columns.values():
            raise InputError(
                f"{path}: the column {heading!r} repeats an earlier one. Remove it, or name it "
                f"{column.language}1 if it holds synonyms."
            )
        columns[index] = column
    languages = {column.language for column in columns.values() if column.kind == "word"}
    return {index: column for index, column in columns.items() if column.language in languages}


def _numbers_the_rows(table: InputTable, index: int) -> bool:
    if table.header[index].lower() not in _NUMBERING_HEADINGS:
        return False
    cells = (row.cells[index].strip() for row in table.rows)
    return all(re.search(r"\d", cell) for cell in cells if cell)


def words_in_row(cells: Sequence[str], columns: dict[int, Column]) -> dict[str, tuple[str, ...]]:
    """Each language's word and then its synonyms. A language without its word is left out."""
    words: dict[str, tuple[str, ...]] = {}
    for index, (language, kind) in columns.items():
        if kind == "word" and (spellings := _spellings(cells[index])):
            words[language] = spellings
    for index, (language, kind) in columns.items():
        if kind == "synonym" and language in words:
            words[language] = tuple(dict.fromkeys(words[language] + _spellings(cells[index])))
    return words


def _spellings(cell: str) -> tuple[str, ...]:
    """Synonyms come after `|` or, as pandas saves them for Dumas et al., in a Python list."""
    texts = [cell := tidy(cell)]
    if _LIST.fullmatch(cell):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            texts = ast.literal_eval(cell)
    # Some programs save é as e and an accent, which a model would tokenise differently.
    words = (unicodedata.normalize("NFC", word) for text in texts for word in split_bars(text))
    return tuple(dict.fromkeys(words))

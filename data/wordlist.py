"""Word lists: one concept a row, in several languages."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from os import PathLike
from pathlib import Path

import msgspec

from thinkin.data.columns import (
    Column,
    count_language_columns,
    language_columns,
    words_in_row,
)
from thinkin.data.errors import InputError
from thinkin.data.files import NotUnicode
from thinkin.data.languages import ANSWER_LABELS, language_code, uses_spaces
from thinkin.data.layouts import dictionary, is_long, widened
from thinkin.data.legibility import WordColumns, bears_out, check_columns
from thinkin.data.table import InputTable, Row, read_table

MAX_NOTES = 200
BUILT_IN = "built-in"
_BLANK = re.compile("__|＿|(?<![A-Za-z0-9])_(?![A-Za-z0-9])")
_ANSWER_LABEL = re.compile(rf"(?:{'|'.join(sorted(ANSWER_LABELS))})\s?[:：]")


class Concept(msgspec.Struct, frozen=True):
    """One row. A language whose cell is empty is absent from `words` or `cloze`."""

    row: int  # as a spreadsheet shows it
    words: dict[str, tuple[str, ...]]  # language code -> (word, *synonyms)
    cloze: dict[str, str]  # language code -> sentence with __, and no answer label


class WordList(msgspec.Struct, frozen=True):
    name: str
    languages: tuple[str, ...]
    concepts: tuple[Concept, ...]
    notes: tuple[str, ...] = ()  # worth reporting, but not fatal


@cache
def builtin_words() -> WordList:
    words = read_words(Path(__file__).with_name("words.csv"))
    return msgspec.structs.replace(words, name=BUILT_IN)


WordsLike = WordList | str | PathLike[str] | None
"""A list, its file, or None for the built-in one."""


def word_list(words: WordsLike) -> WordList:
    if words is None:
        return builtin_words()
    return words if isinstance(words, WordList) else read_words(words)


def read_words(path: str | PathLike[str], encoding: str | None = None) -> WordList:
    """Read a CSV, TSV or xlsx word list, in our layout or a published one.

    A guess at the encoding stands only if it gives words of the columns' languages.
    """
    path = Path(path).expanduser()
    try:
        return _read(path, encoding)
    except NotUnicode as error:
        with suppress(InputError):
            if error.guess and bears_out(
                error.guess, _columns_of(words := _read(path, error.guess))
            ):
                return msgspec.structs.replace(
                    words, notes=(f"Read as {error.guess}.", *words.notes)
                )
        raise


def _columns_of(words: WordList) -> WordColumns:
    return {
        code: [concept.words[code][0] for concept in words.concepts if code in concept.words]
        for code in words.languages
    }


def _header_score(cells: Sequence[str]) -> int:
    return len(cells) if is_long(cells) else count_language_columns(cells)


def _read(path: Path, encoding: str | None) -> WordList:
    table = read_table(path, _header_score, "en,fr,ja", encoding, dictionary)
    table = widened(table, path) if is_long(table.header) else table
    columns = language_columns(table, path, any_code=True)
    languages = tuple(column.language for column in columns.values() if column.kind == "word")
    if not languages:
        raise InputError(f"{path} has no column of words. Name one by its language, such as en.")
    cloze_columns = _cloze_columns(columns)
    concepts = tuple(_concept(row, columns, cloze_columns) for row in table.rows)
    notes = [
        *_column_notes(table, columns),
        *_row_notes(concepts, languages, tuple(cloze_columns)),
    ]
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"And {len(notes) - MAX_NOTES:,} more notes."]
    words = WordList(path.name, languages, concepts, tuple(notes))
    is_code_page = encoding and not re.match("u(tf|8)", encoding, re.IGNORECASE)
    check_columns(_columns_of(words), path, encoding if is_code_page else None)
    return words


def _cloze_columns(columns: dict[int, Column]) -> dict[str, int]:
    """Where each language's sentence is. `_cloze` wins over `_prompt_masked`."""
    return {
        column.language: index
        for kind in ("prompt_masked", "cloze")
        for index, column in columns.items()
        if column.kind == kind
    }


def _concept(row: Row, columns: dict[int, Column], cloze_columns: dict[str, int]) -> Concept:
    cells = row.cells
    sentences = {language: _sentence(cells[index]) for language, index in cloze_columns.items()}
    cloze = {language: text for language, text in sentences.items() if _BLANK.search(text)}
    return Concept(row.number, words_in_row(cells, columns), cloze)


def _sentence(cell: str) -> str:
    """The cell on one line, without the label and answer that end a solved cloze line."""
    line = " ".join(unicodedata.normalize("NFC", cell).splitlines()).replace(
        "\N{NO-BREAK SPACE}", " "
    )
    blank = _BLANK.search(line)
    label = _ANSWER_LABEL.search(line, blank.end()) if blank else None
    return (line[: label.start()] if label else line).strip()


def _column_notes(table: InputTable, columns: dict[int, Column]) -> Iterator[str]:
    for index, heading in enumerate(table.header):
        column = columns.get(index)
        if column is None and heading:
            yield f"The column {heading!r} is ignored: it is not a language's word or sentence."
        elif column and column.kind == "word" and language_code(column.language) is None:
            yield f"{heading!r} is not a known language, so prompts call it {column.language!r}."


def _row_notes(
    concepts: Sequence[Concept], languages: Sequence[str], cloze_languages: Sequence[str]
) -> Iterator[str]:
    first_rows: dict[tuple[str, str], int] = {}
    for concept in concepts:
        where = f"Row {concept.row}:"
        for language in languages:
            if language not in concept.words:
                yield f"{where} no {language} word."
                continue
            word = concept.words[language][0]
            first_row = first_rows.setdefault((language, word.casefold()), concept.row)
            if first_row != concept.row:
                yield f"{where} the {language} word {word!r} is also in row {first_row}."
            if contains_word(concept.cloze.get(language, ""), word, language):
                yield f"{where} the {language} cloze sentence contains its answer, {word!r}."
        for language in cloze_languages:
            if language not in concept.cloze:
                yield f"{where} no {language} cloze sentence with __ in it."


def contains_word(sentence: str, word: str, language: str) -> bool:
    """Whether the word occurs in any case: as a whole word, where the language has spaces."""
    sentence, word = sentence.casefold(), word.casefold()
    if word not in sentence:
        return False
    if not uses_spaces(language):
        return True
    return _spaced(word) in _spaced(sentence)


def _spaced(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text), ""])

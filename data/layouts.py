"""Word lists that others publish in layouts of their own, as tables in ours."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from thinkin.data.columns import parse_heading
from thinkin.data.errors import InputError
from thinkin.data.files import MAX_ROWS, too_many_rows
from thinkin.data.languages import language_code, list_code
from thinkin.data.table import InputTable, Row

_LONG = ("lang", "word_original", "word_translation")
_LONG_CLOZE = "blank_prompt_translation_masked"
_HEADINGS = ("source", "src", "target", "tgt", "translation", "word")
"""A first line with one of these may be a header, which the file's name cannot stand in for."""

_QUOTED = re.compile(r'^"(.+)"$')
_NAMED_PAIR = re.compile(r"(?<![a-z])(?=([a-z]{2})[-_]([a-z]{2})(?![a-z]))")


def is_long(headings: Sequence[str]) -> bool:
    """Wendler et al.'s layout has a row for each English word and language."""
    return {*_LONG} <= {heading.lower() for heading in headings}


def widened(table: InputTable, path: Path) -> InputTable:
    """A long table with a column for each language, and a row for each English word."""
    headings = [heading.lower() for heading in table.header]
    concepts: dict[tuple[str, int], tuple[int, dict[str, str]]] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for number, cells in table.rows:
        record = dict(zip(headings, cells, strict=True))
        name, english, word = (record[heading].strip() for heading in _LONG)
        if parse_heading(code := list_code(name), any_code=True) != (code, "word"):
            raise InputError(f"{path}, row {number}: {name!r} is no language. Give a code, as de.")
        seen[code, english] += 1
        _, concept = concepts.setdefault((english, seen[code, english]), (number, {"en": english}))
        concept[code] = word
        if _LONG_CLOZE in record:
            concept[f"{code}_prompt_masked"] = record[_LONG_CLOZE]
    header = list(dict.fromkeys(name for _, concept in concepts.values() for name in concept))
    rows = [Row(n, [concept.get(name, "") for name in header]) for n, concept in concepts.values()]
    return InputTable(header, rows)


def dictionary(text: str, path: Path) -> InputTable | None:
    """For a word and its translation on each line, as MUSE has them. None for any other text.

    A first line or the file's name gives the languages. A word's translations are synonyms.
    """
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    if len(lines) < 2:
        return None
    separator = "\t" if "\t" in lines[-1][1] else None
    cells = re.split(r"[\s,;]+", (first := lines[0][1]).replace('"', ""))
    headings = [language_code(cell) or cell.lower() for cell in cells]
    named = _languages_in_name(path)
    if named and {*headings}.isdisjoint((*named, *_HEADINGS)):
        return _entries(named, lines, separator, path)
    is_table = separator and separator in first
    if len(cells) == 2 and all(map(language_code, cells)) and not is_table:
        return _entries(headings, lines[1:], separator, path)
    return None


def _entries(
    languages: list[str], lines: list[tuple[int, str]], separator: str | None, path: Path
) -> InputTable | None:
    translations: dict[str, tuple[int, list[str]]] = {}
    for number, line in lines:
        pair = [_QUOTED.sub(r"\1", cell) for cell in line.split(separator)]
        is_csv = not separator and re.search("[,;]", line)
        if len(pair) != 2 or is_csv or [*map(language_code, pair)] == languages:
            return None
        translations.setdefault(pair[0], (number, []))[1].append(pair[1])
    if len(translations) > MAX_ROWS:
        raise too_many_rows(path)
    rows = [Row(n, [word, "|".join(others)]) for word, (n, others) in translations.items()]
    return InputTable(languages, rows)


def _languages_in_name(path: Path) -> list[str]:
    """As in `en-de.0-5000.txt`."""
    pairs = (list(pair) for pair in _NAMED_PAIR.findall(path.name))
    return next((pair for pair in pairs if [*map(language_code, pair)] == pair), [])

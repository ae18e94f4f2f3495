"""Checks that a word list's columns hold their languages, which misread text does not."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from thinkin.data.errors import InputError
from thinkin.data.languages import english_name
from thinkin.data.usage import frequency, in_script

WordColumns = Mapping[str, list[str]]
"""Each language's words."""

_WESTERN = {"ca", "da", "de", "en", "es", "fi", "fr", "id", "is", "it", "nl", "no", "pt", "sv"}
_LOST = "?\ufffd\x1b"
"""What is left of a letter that a program could not save, or of ISO 2022."""


def _beyond_ascii(words: Iterable[str]) -> list[str]:
    return [word for word in words if not word.isascii()]


def check_columns(columns: WordColumns, path: Path, encoding: str | None) -> None:
    """`encoding` is None for Unicode, whose text may be romanised or odd on purpose."""
    for language, words in columns.items():
        name = english_name(language)
        lost = [word for word in words if any(mark in word for mark in _LOST)]
        if len(lost) > (0 if encoding else len(words) / 2):
            raise InputError(
                f"{path}: letters are missing from {name} words such as {lost[0]!r}. Save the "
                "original as UTF-8 or xlsx, or name its encoding with --encoding."
            )
        decoded = _beyond_ascii(words) if encoding else []
        alien = [word for word in decoded if not in_script(word, language)]
        if len(alien) > len(decoded) / 2:
            raise InputError(
                f"{path} is not in {encoding}: that gives {alien[0]!r} as a word of {name}. "
                "Name the right encoding with --encoding, or save the file as UTF-8."
            )


def bears_out(guess: str, columns: WordColumns) -> bool:
    """Whether, in every column that the encoding affects, the words are the language's own."""
    affected = {code: words for code, own in columns.items() if (words := _beyond_ascii(own))}
    if guess == "cp1252":  # other languages' misread words are common enough online to be listed
        enough = {code.partition("-")[0] for code in affected} <= _WESTERN
    else:  # a misread character is often another real word
        enough = sum(map(len, affected.values())) >= 4
    return (
        bool(affected)
        and enough
        and all(
            sum(frequency(word, code) > 0 for word in words) >= 0.75 * len(words)
            for code, words in affected.items()
        )
    )

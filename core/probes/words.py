"""Tracked words, as they are typed."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from thinkin.core.support.limits import MAX_SYNONYMS, MAX_WORD_CHARACTERS, check_text
from thinkin.data.errors import InputError
from thinkin.data.spelling import split_bars, tidy

Word = tuple[str, ...]
"""A word, followed by its synonyms."""

SCORINGS = ("word", "first-token")


def as_word(word: str | Sequence[str]) -> Word:
    """A word as it is typed, with synonyms after `|`, or a word and its synonyms apart."""
    texts = split_bars(word) or [word] if isinstance(word, str) else word
    if not isinstance(texts, list | tuple):
        raise InputError(f"The word must be text, not {type(word).__name__}.")
    if len(texts) > MAX_SYNONYMS + 1:
        raise InputError(
            f"A word has {len(texts) - 1:,} synonyms, and the limit is {MAX_SYNONYMS}. Track fewer."
        )
    for text in texts or ("",):
        check_text(text, "word", MAX_WORD_CHARACTERS)
        if not tidy(text):
            raise InputError("A tracked word is empty. Give its text, as in ja=音楽.")
    return tuple(dict.fromkeys(map(tidy, texts)))


def as_words(words: Mapping[str, str | Sequence[str]]) -> tuple[tuple[str, Word], ...]:
    return tuple((label, as_word(word)) for label, word in words.items())


def parse_words(assignments: Sequence[str]) -> dict[str, str]:
    """Read `LANG=TEXT` pairs. A language given twice gains a synonym."""
    words: dict[str, str] = {}
    for assignment in assignments:
        label, text, *_ = (*re.split("[=＝]", assignment, maxsplit=1), "")
        label, text = tidy(unicodedata.normalize("NFKC", label)), tidy(text)
        if not (label and text):
            raise InputError(f"Write a word as LANG=TEXT, as in ja=音楽, not {assignment!r}.")
        words[label] = f"{words[label]}|{text}" if label in words else text
    return {label: "|".join(word) for label, word in as_words(words)}


WordLike = str | Sequence[str]
"""A word, or a word followed by its synonyms."""

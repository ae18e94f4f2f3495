"""What makes a word the same word, however it was typed."""

import re
import unicodedata
from collections.abc import Iterable

from thinkin.data.languages import language_code

# Japanese and Chinese keyboards type the full-width bar. A token such as <|end|> stays whole.
_SYNONYM = re.compile(r"(?:<[|｜][^\s|｜]+[|｜]>|[^|｜])+")
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"
"""What pasting leaves at the ends of a word. The joiners are not here: they are spelling."""

_DOTTED_I = ("az", "kk-latn", "tr")
"""Languages in which i and İ are one letter, and ı and I another."""


def tidy(text: str) -> str:
    return " ".join(text.split()).strip(_INVISIBLE + " ")


def split_bars(text: str) -> list[str]:
    """A word and the synonyms after each `|`."""
    return list(dict.fromkeys(filter(None, map(tidy, _SYNONYM.findall(text)))))


def normal_forms(texts: Iterable[str]) -> list[str]:
    """As given, and composed: macOS can paste é or 사 as separate marks and letters."""
    return list(dict.fromkeys(f for t in texts for f in (t, unicodedata.normalize("NFC", t))))


def language_of(label: str) -> str | None:
    """The language that a tracked word's label names, or starts with, as `tr` in `tr control`."""
    return language_code(label) or language_code(re.split(r"[\W\d_]", label)[0])


def spellings(word: Iterable[str], language: str | None = None) -> list[str]:
    """Each form in lower case and with a capital too, each with and without a leading space."""
    code = language or ""
    cased = (
        case
        for text in normal_forms(word)
        for case in (text, lower(text, code), _capitalised(text, code))
    )
    return list(dict.fromkeys(space + text for text in cased for space in ("", " ")))


def lower(text: str, language: str) -> str:
    text = text.replace("İ", "i").replace("I\u0307", "i")  # Python would keep the dot as a mark
    return (text.replace("I", "ı") if _has_dotted_i(language) else text).lower()


def _capitalised(text: str, language: str) -> str:
    if text.startswith("i") and _has_dotted_i(language):
        return "İ" + text[1:]
    if text.startswith("ij") and language.partition("-")[0] == "nl":
        return "IJ" + text[2:]
    # Title case, since upper case is wrong for Georgian, ß and ligatures.
    return text[:1].title() + text[1:]


def _has_dotted_i(language: str) -> bool:
    return language in _DOTTED_I or language.partition("-")[0] in _DOTTED_I

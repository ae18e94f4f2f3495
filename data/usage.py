"""What a language's own text looks like: its script, and how often it uses a word."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import permutations

from thinkin.data.languages import language_code
from thinkin.data.spelling import lower

COMMON = 3e-6
"""The part of running text from which a word counts as common."""

_QUOTED = 10
"""Every language quotes English, so an English word is its own only at this part of the rate."""

_LISTS = {"hr": "sh", "no": "nb", "tl": "fil"}
_SCRIPTS = {"Jpan": "Hani Hira Kana", "Kore": "Hang", "Hans": "Hani", "Hant": "Hani"}


@cache
def _frequencies(language: str) -> Mapping[str, float]:
    """Empty for a language that wordfreq has no list for."""
    import wordfreq

    base = language.partition("-")[0]
    code = _LISTS.get(base, base)
    listed = code in wordfreq.available_languages("small")
    return wordfreq.get_frequency_dict(code, "small") if listed else {}


def frequency(word: str, language: str) -> float:
    """Zero below one in a million."""
    return _frequencies(language).get(lower(word, language).casefold(), 0.0)


@cache
def _script_finder(language: str) -> Callable[[str], object]:
    import langcodes
    import regex

    if language_code(language) is None:
        return lambda _: True
    script = langcodes.Language.get(language).maximize().script or "Latn"
    classes = "".join(rf"\p{{Script={name}}}" for name in _SCRIPTS.get(script, script).split())
    search: Callable[[str], object] = regex.compile(f"[{classes}]").search
    return search


def in_script(text: str, language: str) -> bool:
    """Whether it has a letter of the language's script. Any text suits an unknown language."""
    return bool(_script_finder(language)(text))


def shared_words(words: Mapping[str, Sequence[str]]) -> list[str]:
    """The languages whose word is also another's translation, or a common word of another."""
    shared = (
        own
        for own, other in permutations(words, 2)
        for word in words[own]
        if word.casefold() in map(str.casefold, words[other]) or _is_common(word, own, other)
    )
    return list(dict.fromkeys(shared))


def _is_common(word: str, own: str, other: str) -> bool:
    # Varieties of one language have one list, in which all their words would be common.
    if own.partition("-")[0] == other.partition("-")[0] or not in_script(word, other):
        return False
    least = max(COMMON, frequency(word, own) / _QUOTED) if own == "en" else COMMON
    return frequency(word, other) >= least

"""Which language a token belongs to, by its script and by word frequencies."""

import gzip
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice

import msgspec
import numpy as np

from thinkin.core.results.run import Array

LANGUAGES = ("en", "fr", "ja", "zh", "other")
METHOD = 2
"""Raise this with any change to the result, so that cached attributions are built again."""

Frequencies = dict[str, float]
"""Case-folded words, the commonest first."""

_OTHER_LATIN = "ca cs da de es fi fil hu id is it lt lv ms nb nl pl pt ro sh sk sl sv tr vi"
# Each script's rival columns, which are equally likely, and the word lists that a column pools.
_RIVALS = {
    "LATIN": {"en": ["en"], "fr": ["fr"], "other": _OTHER_LATIN.split()},
    "CJK": {"ja": ["ja"], "zh": ["zh"]},
}
_GRAM = {"LATIN": 3, "CJK": 1}
_BUCKETS = 1_000_003
_RAREST = 1e-7
"""Rarer words are ignored, and a token's spelling weighs as much as a word this rare."""
_CUT_WORDS = 15_000
"""How many of a language's words are cut into tokens. The rest count only as whole tokens."""
_UNSPACED = 0.1
"""The assumed share of words that follow no space, as after a quote."""
_TRADITIONAL = 0.25
"""The assumed weight of traditional characters beside simplified ones."""
_PUNCTUATION = 1e-4
"""The assumed frequency of a punctuation mark, which the word lists leave out."""

_SPELT_ANYWAY = 1e-3
"""How much a character counts toward its bytes, if the vocabulary has a token for all of it."""

_PIECE = re.compile(r"([\W_]*?)('?[^\W\d_]+(?:'[^\W\d_]*)?)[\W_]*")


def word_frequencies(language: str) -> Frequencies:
    import wordfreq

    # Read directly: wordfreq's look-ups need MeCab and jieba, and hold on to every list.
    path = wordfreq.available_languages("large" if language in LANGUAGES else "small")[language]
    return {
        word: frequency
        for centibels, words in enumerate(wordfreq.read_cBpack(path))
        if (frequency := wordfreq.cB_to_freq(-centibels)) >= _RAREST
        for word in words
    }


def attribute(
    tokens: Sequence[str | bytes],
    stop_if_cancelled: Callable[[], None] = lambda: None,
    frequencies: Callable[[str], Frequencies] = word_frequencies,
) -> Array:
    """[language][token], in the order of `LANGUAGES`. Each token's shares sum to 1.

    Bytes are the start of a character.
    """
    shares = np.zeros((len(LANGUAGES), len(tokens)), np.float32)
    by_script: dict[str, dict[int, str]] = defaultdict(dict)
    for index, token in enumerate(tokens):
        if not index % 20_000:
            stop_if_cancelled()
        script, piece = _classify(token) if isinstance(token, str) else ("", "")
        by_script[script][index] = piece
    shares[LANGUAGES.index("other"), list(by_script[""])] = 1
    shares[LANGUAGES.index("ja"), list(by_script["KANA"])] = 1
    letters: dict[str, Frequencies] = {}

    def counting_letters(language: str) -> Frequencies:
        letters[language] = _letter_frequencies(words := frequencies(language))
        return words

    for script, columns in _RIVALS.items():
        if pieces := by_script[script]:
            cells = np.ix_([LANGUAGES.index(code) for code in columns], list(pieces))
            shares[cells] = _split(
                script, list(pieces.values()), stop_if_cancelled, counting_letters
            )
    if starts := {i: token for i, token in enumerate(tokens) if isinstance(token, bytes)}:
        for language in {"ja", "zh"} - letters.keys():
            counting_letters(language)
        uses = _uses_of_starts(letters, {token for token in tokens if isinstance(token, str)})
        for index, start in starts.items():
            if (evidence := uses.get(start)) is not None:
                shares[:, index] = evidence / evidence.sum()
    return shares


def _letter_frequencies(words: Frequencies) -> Frequencies:
    """Of those that take several bytes."""
    letters: Frequencies = defaultdict(float)
    for word, frequency in islice(words.items(), _CUT_WORDS):
        for letter in () if word.isascii() else word:
            letters[letter] += frequency
    return letters


def _uses_of_starts(letters: dict[str, Frequencies], whole: set[str]) -> dict[bytes, Array]:
    """[language]: how often its text would have a character that starts with these bytes."""
    uses: dict[bytes, Array] = defaultdict(lambda: np.zeros(len(LANGUAGES)))
    for letter in map(chr, (*range(0x80, 0xD800), *range(0xE000, 0x10000))):
        script = _script(letter) if letter.isalpha() else ""
        columns = {"ja": ["ja"]} if script == "KANA" else _RIVALS.get(script, {"other": []})
        use = np.zeros(len(LANGUAGES))
        for column, languages in columns.items():
            listed = sum(letters.get(code, {}).get(letter, 0) for code in languages)
            use[LANGUAGES.index(column)] = _RAREST + listed / max(len(languages), 1)
        if unicodedata.category(letter)[0] in "PZ":
            use[-1] = _PUNCTUATION
        raw = letter.encode()
        for length in range(1, len(raw)):
            uses[raw[:length]] += use * (_SPELT_ANYWAY if letter in whole else 1)
    return dict(uses)


@cache
def _script(letter: str) -> str:
    name = unicodedata.name(letter, "")
    if name.startswith(("HIRAGANA", "KATAKANA")):
        return "KANA"
    return "CJK" if name.startswith("IDEOGRAPHIC") else name.partition(" ")[0]


def _classify(token: str) -> tuple[str, str]:
    """The token's script, or "" for `other`, and its folded letters.

    Latin letters are led by a space, by `^` where they start a word without one, or by nothing.
    """
    # NFKC would turn symbols such as ™ and ㎏ into letters.
    wordlike = any(map(str.isalpha, token))
    match = wordlike and _PIECE.fullmatch(unicodedata.normalize("NFKC", token).replace("’", "'"))
    if not match:
        return "", ""
    before, letters = match.groups()
    scripts = set(map(_script, letters.replace("'", "")))
    if "KANA" in scripts:
        return "KANA", letters
    if scripts == {"CJK"}:
        return "CJK", letters
    if scripts != {"LATIN"}:
        return "", ""
    lead = " " if before.endswith(" ") else "^" if before or letters.istitle() else ""
    return "LATIN", lead + letters.casefold()


def _split(
    script: str,
    pieces: list[str],
    stop_if_cancelled: Callable[[], None],
    frequencies: Callable[[str], Frequencies],
) -> Array:
    """[rival][piece]: Bayes' rule, from how often each language's text would use the piece."""
    uses, spelling = np.zeros((2, len(_RIVALS[script]), len(pieces)))
    for row, languages in enumerate(_RIVALS[script].values()):
        forms, weights = _in_simplified(pieces) if languages == ["zh"] else (pieces, 1.0)
        known = {form.removeprefix("^") for form in forms}
        grams = _grams([form.replace("^", " ") for form in forms], _GRAM[script])
        counts: Frequencies = defaultdict(float)
        likelihoods = []
        for language in languages:
            stop_if_cancelled()
            words = frequencies(language)
            _count_uses(counts, words, known, spaced=script == "LATIN")
            likelihoods.append(_spelling_likelihood(grams, words, _GRAM[script]))
        uses[row] = np.array([counts.get(form, 0) for form in forms]) * weights / len(languages)
        spelling[row] = np.logaddexp.reduce(likelihoods) + np.log(weights / len(languages))
    evidence: Array = uses + _RAREST * np.exp(spelling - np.logaddexp.reduce(spelling))
    evidence /= evidence.sum(0)
    return evidence


def _count_uses(counts: Frequencies, words: Frequencies, known: set[str], *, spaced: bool) -> None:
    """Add each word's frequency to its tokens, taking the longest token at each step."""
    for lead, weight in ((" ", 1 - _UNSPACED), ("", _UNSPACED)) if spaced else (("", 1.0),):
        for rank, (word, frequency) in enumerate(words.items()):
            text, start = lead + word, 0
            if rank >= _CUT_WORDS and text not in known:
                continue
            while start < len(text):
                end = len(text)
                while end > start + 1 and text[start:end] not in known:
                    end -= 1
                counts[text[start:end]] += weight * frequency
                if spaced and not lead and not start:
                    counts["^" + text[:end]] += weight * frequency
                start = end


def _grams(texts: Sequence[str], size: int) -> tuple[Array, Array]:
    """The hash of the run of up to `size` characters that ends at each one, and its text."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32).astype(np.int64)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    owners = np.repeat(np.arange(len(texts)), lengths)
    hashes = codes.copy()
    for back in range(1, size):
        hashes[back:] += codes[:-back] * (owners[back:] == owners[:-back]) * 8191**back
    return hashes % _BUCKETS, owners


def _spelling_likelihood(grams: tuple[Array, Array], words: Frequencies, size: int) -> Array:
    """[piece]: the log-likelihood of its runs of characters, for pieces that no word uses."""
    common = [" " + word for word, _ in zip(words, range(2 * _CUT_WORDS), strict=False)]
    counts = np.bincount(_grams(common, size)[0], minlength=_BUCKETS)
    hashes, owners = grams
    # Runs overlap, so each character would otherwise be counted `size` times.
    return np.bincount(owners, np.log(counts[hashes] / counts.sum() + 1e-7) / size)


def _in_simplified(pieces: list[str]) -> tuple[list[str], Array]:
    """The pieces as wordfreq's Chinese list writes them, and the weight of each reading."""
    from wordfreq.util import data_path

    # wordfreq.chinese has the same table, but imports jieba.
    with gzip.open(data_path("_chinese_mapping.msgpack.gz")) as file:
        table = msgspec.msgpack.decode(file.read())
    # The table also simplifies forms that only Japanese uses, which Big5 lacks.
    forms = [
        piece if b"?" in piece.encode("cp950", "replace") else piece.translate(table)
        for piece in pieces
    ]
    return forms, np.where(np.array(forms) == np.array(pieces), 1, _TRADITIONAL)

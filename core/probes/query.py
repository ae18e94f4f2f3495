"""What to compute for a prompt."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import msgspec

from thinkin.core.hub.spec import short_name
from thinkin.core.probes.intervention import Shift
from thinkin.core.support.limits import (
    MAX_PINS,
    MAX_PROMPT_CHARACTERS,
    MAX_SYNONYMS,
    MAX_TOP_K,
    MAX_WORD_CHARACTERS,
    check_text,
)
from thinkin.data.errors import InputError
from thinkin.data.spelling import split_bars, tidy

Word = tuple[str, ...]
"""A word, followed by its synonyms."""

SCORINGS = ("word", "first-token")


class Probe(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where the residual stream is read, and through what. The default is the paper's lens."""

    sublayers: bool = False
    tuned_lens: str | None = None
    shift: Shift | None = None

    @property
    def lens_name(self) -> str:
        return f"tuned ({short_name(self.tuned_lens)})" if self.tuned_lens else "logit"


class LensQuery(msgspec.Struct, frozen=True, omit_defaults=True):
    prompt: str
    words: tuple[tuple[str, Word], ...] = ()
    top_k: int = 5
    pins: tuple[int | str, ...] = ()
    """Token ids, or texts that are one token each."""
    languages: bool = False
    chat: bool = False
    continuation: tuple[int, ...] = ()
    """Token ids that follow the prompt as they are, without being tokenised again."""
    generate: int = 0
    """How many top tokens to append, one at a time, unless the model ends its text first."""
    probe: Probe = Probe()

    def check(self) -> None:
        check_text(self.prompt, "prompt", MAX_PROMPT_CHARACTERS)
        if self.generate < 0:
            raise InputError("The number of tokens to generate cannot be negative.")
        if not 1 <= self.top_k <= MAX_TOP_K:
            raise InputError(f"Top k must be between 1 and {MAX_TOP_K}, not {self.top_k}.")
        if len(self.pins) > MAX_PINS:
            raise InputError(f"At most {MAX_PINS} tokens can be pinned. Unpin some.")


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

"""The token sequences that count as a word."""

import unicodedata

from thinkin.core.model.branches import Path
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.results import Word
from thinkin.data.errors import InputError

_NEUTRAL_BOUNDARIES = ("\n", "\n1", "\n§", "\n\x07")


def spellings(word: Word) -> list[str]:
    cased = (case for text in word for case in (text, text.lower(), text[:1].upper() + text[1:]))
    return list(dict.fromkeys(space + text for text in cased for space in ("", " ")))


def continuation(tokenizer: Tokenizer, prompt: str, prompt_ids: list[int], text: str) -> Path:
    """The text's tokens after the prompt, or after a neutral boundary where the two would merge.

    `prompt_ids` is `tokenizer.encode(prompt)`.
    """
    for before in (prompt, *_NEUTRAL_BOUNDARIES):
        own = prompt_ids if before is prompt else tokenizer.encode(before)
        joined = tokenizer.encode(before + text)
        if len(joined) > len(own) and joined[: len(own)] == own:
            return tuple(joined[len(own) :])
    return ()


def word_sequences(
    tokenizer: Tokenizer, prompt: str, prompt_ids: list[int], word: Word
) -> list[Path]:
    """Disjoint events: no sequence is the start of another."""
    found = {continuation(tokenizer, prompt, prompt_ids, text) for text in spellings(word)}
    found = {ids for ids in found if ids and not set(tokenizer.unknown) & set(ids)}
    if not found:
        raise InputError(f"This model's tokenizer cannot spell {word[0]!r}. Track another word.")
    return sorted(ids for ids in found if not any(ids[:n] in found for n in range(len(ids))))


def first_token_sequences(tokenizer: Tokenizer, word: Word) -> list[Path]:
    """Wendler et al.'s measure: every token that the word starts with. There may be none."""
    starts = {
        (space + text[:length]).encode()
        for text in word
        for length in range(1, len(text) + 1)
        for space in ("", " ")
    }
    for text in word:
        if not (text[0].isascii() or unicodedata.name(text[0], "").startswith("LATIN")):
            starts.add(text.encode()[:1])
    return sorted((token,) for start in starts for token in tokenizer.ids_by_bytes.get(start, ()))

"""The token sequences that count as a word."""

import unicodedata

from thinkin.core.model.branches import Branch
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.probes.words import Word
from thinkin.data.errors import InputError
from thinkin.data.spelling import normal_forms, spellings

_NEUTRAL_BOUNDARIES = ("\n", "\n1", "\n§", "\n\x07")


def continuation(tokenizer: Tokenizer, prompt: str, prompt_ids: list[int], text: str) -> Branch:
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
    tokenizer: Tokenizer, prompt: str, prompt_ids: list[int], word: Word, language: str | None
) -> dict[Branch, str]:
    """Disjoint events, each with its spelling: no sequence is the start of another."""
    found: dict[Branch, str] = {}
    for text in spellings(word, language):
        ids = continuation(tokenizer, prompt, prompt_ids, text)
        if ids and set(tokenizer.unknown).isdisjoint(ids):
            found.setdefault(ids, text)
    if not found:
        raise InputError(f"This model's tokenizer cannot spell {word[0]!r}. Track another word.")
    disjoint = (ids for ids in found if not any(ids[:n] in found for n in range(len(ids))))
    return {ids: found[ids] for ids in sorted(disjoint)}


def first_token_sequences(tokenizer: Tokenizer, word: Word, size: int) -> dict[Branch, str]:
    """Wendler et al.'s measure: each of the first `size` tokens that starts the word, if any."""
    starts = {
        (space + text[:length]).encode()
        for text in normal_forms(word)
        for length in range(1, len(text) + 1)
        for space in ("", " ")
    }
    for text in normal_forms(word):
        if not (text[0].isascii() or unicodedata.name(text[0], "").startswith("LATIN")):
            starts.add(text.encode()[:1])
    tokens = sorted(token for start in starts for token in tokenizer.ids_by_bytes.get(start, ()))
    return {(token,): tokenizer.text(token) for token in tokens if token < size}

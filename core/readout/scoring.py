"""The probability of words at each layer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from thinkin.core.model.branches import Branch, CachedStart, Tree, branch_states
from thinkin.core.model.passes import HookedPasses
from thinkin.core.model.runner import Runner
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.probes.probe import Probe
from thinkin.core.probes.words import Word
from thinkin.core.readout.reader import Reader
from thinkin.core.readout.sequences import first_token_sequences, word_sequences
from thinkin.core.results.run import Array
from thinkin.core.results.words import WordScore
from thinkin.core.support.limits import MAX_PROMPT_TOKENS
from thinkin.data.errors import InputError
from thinkin.data.spelling import language_of

_NEVER = -1e30
"""The log-probability of a word that no token starts. JSON has no infinity."""

_FEW_TOKENS = 64
"""Places that are followed by more are read apart, or every place would be padded to as many."""


@dataclass(frozen=True)
class Question:
    """A prompt, and the words to score after it."""

    prompt: str
    token_ids: list[int]
    words: dict[str, Word]
    sequences: dict[str, dict[Branch, str]]
    """Each word's token sequences, with their text."""

    def tokens(self) -> Iterator[int]:
        yield from self.token_ids
        yield from (token for word in self.sequences.values() for ids in word for token in ids)

    def followers(self) -> dict[Branch, list[int]]:
        """For each place at which a token is read, in order, the tokens that are read there."""
        following: dict[Branch, set[int]] = {(): set()}
        for ids in (ids for word in self.sequences.values() for ids in word):
            for length, token in enumerate(ids):
                following.setdefault(ids[:length], set()).add(token)
        return {path: sorted(following[path]) for path in sorted(following)}


def pose(
    runner: Runner,
    tokenizer: Tokenizer,
    prompt: str,
    token_ids: list[int],
    words: dict[str, Word],
    scoring: str = "word",
) -> Question:
    check_length(runner, len(token_ids))
    own_ids = tokenizer.encode(prompt) if words else []
    sequences = {
        label: word_sequences(tokenizer, prompt, own_ids, word, language_of(label))
        if scoring == "word"
        else first_token_sequences(tokenizer, word, runner.anatomy.head.size)
        for label, word in words.items()
    }
    question = Question(prompt, token_ids, words, sequences)
    check_tokens(runner, question.tokens())
    longest = max((len(ids) for word in sequences.values() for ids in word), default=1)
    check_length(runner, len(token_ids) + longest - 1, "The prompt and its words have")
    return question


def check_tokens(runner: Runner, tokens: Iterable[int]) -> None:
    size = runner.anatomy.head.size
    if stray := [token for token in tokens if not 0 <= token < size]:
        raise InputError(
            f"Token {stray[0]} is outside this model's vocabulary of {size:,}. "
            "Check the id, and that the tokenizer is the model's own."
        )


def check_length(runner: Runner, length: int, counted: str = "The prompt has") -> None:
    if length > (limit := min(runner.context_length, MAX_PROMPT_TOKENS)):
        raise InputError(
            f"{counted} {length:,} tokens, and the limit for this model is {limit:,}. "
            "Shorten the prompt."
        )


class _Reading(NamedTuple):
    """What the lens says at the end of one path."""

    logprobs: dict[int, Array]
    """[layer], for each token that may follow."""
    greedy: int
    entropy: Array


class Answer(NamedTuple):
    words: dict[str, WordScore]
    entropy: Array
    """[layer], at the prompt's end."""


def answer(
    runner: Runner,
    reader: Reader,
    questions: Sequence[Question],
    probe: Probe,
    start: CachedStart | HookedPasses | None = None,
    *,
    last_layer_only: bool = False,
) -> list[Answer]:
    followers = [question.followers() for question in questions]
    trees = [Tree(q.token_ids, list(own)) for q, own in zip(questions, followers, strict=True)]
    states = branch_states(runner, trees, probe, start)
    if last_layer_only:
        states = states[:, -1:]
    wanted = [tokens for own in followers for tokens in own.values()]
    readings = iter(_read(reader, states, wanted, probe, apart=runner.head_is_hooked))

    answers = []
    for question, tree in zip(questions, trees, strict=True):
        at = {path: next(readings) for path in tree.paths}
        words = {k: _score(word, question.sequences[k], at) for k, word in question.words.items()}
        answers.append(Answer(words, at[()].entropy))
    return answers


def _read(
    reader: Reader, states: Tensor, followers: list[list[int]], probe: Probe, *, apart: bool
) -> list[_Reading]:
    groups: dict[int, list[int]] = {}
    for place, tokens in enumerate(followers):
        size_class = (len(tokens) // _FEW_TOKENS).bit_length()
        groups.setdefault(place if apart else size_class, []).append(place)
    readings = {}
    for places in groups.values():
        width = max(1, *(len(followers[place]) for place in places))
        targets = torch.tensor([(followers[place] + [0] * width)[:width] for place in places])
        statistics = reader.read(states if len(groups) == 1 else states[places], targets, probe)
        logprobs, entropy = statistics.logprobs.double().mT.numpy(), statistics.entropy.numpy()
        for row, greedy in enumerate(statistics.top_ids[:, -1, 0].tolist()):
            by_token = dict(zip(followers[places[row]], logprobs[row], strict=False))
            readings[places[row]] = _Reading(by_token, greedy, entropy[row].copy())
    return [readings[place] for place in range(len(followers))]


def _score(word: Word, sequences: dict[Branch, str], at: dict[Branch, _Reading]) -> WordScore:
    totals = np.zeros((len(sequences), len(at[()].entropy)))
    predicted = False
    for total, ids in zip(totals, sequences, strict=True):
        steps = [(at[ids[:length]], token) for length, token in enumerate(ids)]
        total += sum(reading.logprobs[token] for reading, token in steps)
        predicted |= all(reading.greedy == token for reading, token in steps)
    return WordScore(
        text=word[0],
        synonyms=word[1:],
        sequences=list(sequences),
        spellings=list(sequences.values()),
        likeliest=totals.argmax(0).tolist() if sequences else [],
        logprob=np.logaddexp.reduce(totals, axis=0).clip(_NEVER, 0),
        predicted=predicted,
    )

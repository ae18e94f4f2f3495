"""The probability of words at each layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from thinkin.core.limits import MAX_PROMPT_TOKENS
from thinkin.core.model.branches import Path, Start, branch_states, grow_tree
from thinkin.core.model.reader import Reader
from thinkin.core.model.runner import Runner
from thinkin.core.model.sequences import first_token_sequences, word_sequences
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.options import View
from thinkin.core.results import Array, Word, WordScore
from thinkin.data.errors import InputError

_NEVER = -1e30
"""The log-probability of a word that no token starts. JSON has no infinity."""


@dataclass(frozen=True)
class Question:
    """A prompt, and the words to score after it."""

    token_ids: list[int]
    words: dict[str, Word]
    sequences: dict[str, list[Path]]


def pose(
    tokenizer: Tokenizer,
    prompt: str,
    token_ids: list[int],
    words: dict[str, Word],
    scoring: str = "word",
) -> Question:
    own_ids = tokenizer.encode(prompt) if words else []
    sequences = {
        label: word_sequences(tokenizer, prompt, own_ids, word)
        if scoring == "word"
        else first_token_sequences(tokenizer, word)
        for label, word in words.items()
    }
    return Question(token_ids, words, sequences)


def check_length(runner: Runner, question: Question) -> None:
    limit = min(runner.context_length, MAX_PROMPT_TOKENS)
    longest = max((len(ids) for word in question.sequences.values() for ids in word), default=1)
    if (length := len(question.token_ids) + longest - 1) > limit:
        counted = "The prompt has" if longest == 1 else "The prompt and its words have"
        raise InputError(
            f"{counted} {length:,} tokens, and the limit for this model is {limit:,}. "
            "Shorten the prompt."
        )


def answer(
    runner: Runner,
    reader: Reader,
    questions: Sequence[Question],
    view: View,
    start: Start | None = None,
) -> list[tuple[dict[str, WordScore], Array]]:
    """For each question, its words' scores and the entropy at its prompt's end."""
    trees = []
    # For each place that is read, its row in the read-out and each wanted token's column.
    places: dict[tuple[int, Path], tuple[int, dict[int, int]]] = {}
    for number, question in enumerate(questions):
        sequences = [ids for word in question.sequences.values() for ids in word]
        trees.append(grow_tree(question.token_ids, sequences))
        for path in trees[-1].paths:
            places[number, path] = len(places), {}
        for ids in sequences:
            for length, token in enumerate(ids):
                columns = places[number, ids[:length]][1]
                columns.setdefault(token, len(columns))
    width = max(1, *(len(columns) for _, columns in places.values()))
    targets = torch.tensor([[*c, *[0] * (width - len(c))] for _, c in places.values()])
    statistics = reader.read(branch_states(runner, trees, view, start), targets, view)
    logprobs = statistics.logprobs.double().numpy()
    greedy = statistics.top_ids[:, -1, 0].tolist()

    def score(number: int, word: Word, sequences: list[Path]) -> WordScore:
        totals = np.zeros((len(sequences), logprobs.shape[1]))
        predicted = False
        for total, ids in zip(totals, sequences, strict=True):
            steps = [(*places[number, ids[:length]], token) for length, token in enumerate(ids)]
            total += sum(logprobs[row, :, columns[token]] for row, columns, token in steps)
            predicted |= all(greedy[row] == token for row, _, token in steps)
        return WordScore(
            text=word[0],
            synonyms=word[1:],
            sequences=sequences,
            logprob=np.logaddexp.reduce(totals, axis=0).clip(_NEVER, 0),
            predicted=predicted,
        )

    return [
        (
            {k: score(number, word, question.sequences[k]) for k, word in question.words.items()},
            statistics.entropy[places[number, ()][0]].numpy().copy(),
        )
        for number, question in enumerate(questions)
    ]

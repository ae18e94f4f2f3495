"""The probability of words by layer."""

from collections.abc import Iterable
from itertools import combinations

import msgspec
import numpy as np

from thinkin.core.results.run import Array, Run, check_shapes


class WordScore(msgspec.Struct, kw_only=True, eq=False):
    text: str
    synonyms: tuple[str, ...] = ()
    sequences: list[tuple[int, ...]]
    spellings: list[str] = []
    """The text of each sequence."""
    logprob: Array
    """[layer], in nats."""
    likeliest: list[int] = []
    """[layer]: which sequence has the most probability."""
    predicted: bool = False
    """Whether greedy decoding at the last layer spells one of the sequences."""

    @property
    def typed(self) -> str:
        """All that is summed, as it would be typed."""
        return "|".join((self.text, *self.synonyms))

    def spelling_at(self, row: int) -> str:
        """The likeliest one at a layer. Empty in a result that does not record it."""
        return self.spellings[self.likeliest[row]] if self.likeliest else ""

    def check(self, layers: int) -> None:
        named = all(index in range(len(self.spellings)) for index in self.likeliest)
        if not named or len(self.likeliest) not in (0, layers):
            raise ValueError(f"the spellings of {self.text!r} do not match its layers")
        check_shapes((layers,), self.logprob)


class Scores(Run, kw_only=True, eq=False):
    """The probability of words after each of several prompts."""

    kind = "scores"

    prompts: list[str]
    token_ids: list[list[int]]
    words: list[dict[str, WordScore]]
    entropy: Array
    """[prompt][layer], at each prompt's last position."""
    scoring: str = "word"

    @property
    def logprob(self) -> dict[str, Array]:
        """[prompt][layer] for each language."""
        labels = self.words[0] if self.words else ()
        return {label: np.stack([w[label].logprob for w in self.words]) for label in labels}

    def check(self) -> None:
        count = len(self.prompts)
        if not count or {len(self.words), len(self.token_ids)} != {count}:
            raise ValueError("its prompts and words do not match")
        check_shapes((count, len(self.layers)), self.entropy)
        for words in self.words:
            if words.keys() != self.words[0].keys():
                raise ValueError("its prompts track different languages")
            for word in words.values():
                word.check(len(self.layers))


def find_overlaps(words: dict[str, WordScore]) -> list[tuple[str, str]]:
    """The pairs of languages of which one has a sequence that starts one of the other's."""
    return [
        (first, second)
        for first, second in combinations(words, 2)
        if overlap(words[first].sequences, words[second].sequences)
    ]


def overlap(ours: Iterable[tuple[int, ...]], theirs: Iterable[tuple[int, ...]]) -> bool:
    first, second = set(ours), set(theirs)
    return any(
        ids[:length] in others
        for own, others in ((first, second), (second, first))
        for ids in own
        for length in range(1, len(ids) + 1)
    )

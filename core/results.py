"""What a lens or a study produces. Field names are the keys of the saved JSON."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import msgspec
import numpy as np

Array = np.ndarray

Word = tuple[str, ...]
"""A word, followed by its synonyms."""


class Run(msgspec.Struct, kw_only=True, eq=False):
    """How a result was made."""

    model: str
    revision: str | None = None
    dtype: str = ""
    quantize: str | None = None
    device: str = ""
    seed: int | None = None
    versions: dict[str, str] = {}
    layers: Array
    vocabulary: dict[int, str] = {}
    """The text of every token id in the result. A byte that is no whole character is `⟨E9⟩`."""

    @property
    def has_sublayers(self) -> bool:
        return bool(self.layers[1] == 0.5)


def origin_fields(run: Run, **changes: Any) -> dict[str, Any]:
    """The keywords with which a new result says that it was made as `run` was."""
    return {name: getattr(run, name) for name in Run.__struct_fields__} | changes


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


class TokenTrack(msgspec.Struct, eq=False):
    """One token's standing at each [layer][position]. Rank 1 is the top token."""

    logprob: Array
    rank: Array


class Shift(msgspec.Struct, frozen=True, kw_only=True):
    """A vector that is added to the residual stream at one layer, at every position."""

    layer: int
    vector: tuple[float, ...]
    description: str = ""
    concentration: tuple[float, ...] = ()
    """[k - 1]: the share of the whole direction's squared length in its k largest dimensions."""


class Grid(Run, kw_only=True, eq=False):
    """The lens at every layer and position of one prompt."""

    prompt: str
    token_ids: list[int]
    tokens: list[str]
    offsets: list[int] = []
    """[position]: where in the prompt each token ends, in characters."""
    generated: int = 0
    """How many of the last tokens continue the prompt that was typed."""
    top_ids: Array
    top_probs: Array
    """[layer][position][k]"""
    entropy: Array
    kl: Array
    """[layer][position], in bits. `kl` is KL(last layer ‖ this layer)."""
    next_token: TokenTrack
    """The prompt's actual next token, so one position fewer than the rest."""
    pins: dict[int, TokenTrack] = {}
    words: dict[str, WordScore] = {}
    overlaps: list[tuple[str, str]] = []
    languages: dict[str, Array] = {}
    """Each language's share of the distribution, as [layer][position]."""
    lens: str = "logit"
    """`logit`, or the name of a tuned lens."""
    shift: Shift | None = None


class Scores(Run, kw_only=True, eq=False):
    """The probability of words after each of several prompts."""

    prompts: list[str]
    token_ids: list[list[int]]
    words: list[dict[str, WordScore]]
    entropy: Array
    """[prompt][layer], at each prompt's last position."""
    scoring: str = "word"
    lens: str = "logit"
    shift: Shift | None = None

    @property
    def logprob(self) -> dict[str, Array]:
        """[prompt][layer] for each language."""
        labels = self.words[0] if self.words else ()
        return {label: np.stack([w[label].logprob for w in self.words]) for label in labels}


class Curve(msgspec.Struct, eq=False):
    """A mean by layer, with its 95% interval."""

    mean: Array
    low: Array
    high: Array


class StudyItem(msgspec.Struct, kw_only=True, eq=False):
    row: int
    prompt: str
    token_ids: list[int]
    words: dict[str, WordScore]
    control: dict[str, WordScore] = {}
    """Another row's words after the same prompt."""
    entropy: Array
    correct: bool
    overlaps: list[tuple[str, str]] = []
    shared: list[str] = []
    """The languages whose word is also a word of another tracked language."""

    @property
    def is_shared(self) -> bool:
        """Whether some of its probability may belong to another language than it counts for."""
        return bool(self.shared or self.overlaps)


class StudyRun(Run, kw_only=True, eq=False):
    """One task on one model."""

    task: str
    source: str | None
    target: str
    word_list: str = ""
    shots: int = 0
    synonyms: bool = False
    scoring: str = "word"
    band: str = "gaussian"
    only_correct: bool = False
    """Whether the curves leave out the items that the model gets wrong."""
    items: list[StudyItem]
    dropped: int = 0
    """Items left out by first-token scoring."""
    left_out: int = 0
    """Rows of the built-in list that were passed over, since two languages share a word."""
    cached: int | msgspec.UnsetType = msgspec.UNSET
    """Items that came from the cache. It is not saved, so a resumed study's file is the same."""
    accuracy: float = 0.0
    curves: dict[str, Curve]
    control: dict[str, Curve] = {}
    entropy: Curve | None = None
    notes: list[str] = []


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

"""The lens at every layer and position of one prompt."""

import msgspec
import numpy as np

from thinkin.core.results.measures import series_in
from thinkin.core.results.run import Array, Run, check_shapes
from thinkin.core.results.words import WordScore


class TokenTrack(msgspec.Struct, eq=False):
    """One token's standing at each [layer][position]. Rank 1 is the top token."""

    logprob: Array
    rank: Array


class Grid(Run, kw_only=True, eq=False):
    """The lens at every layer and position of one prompt."""

    kind = "lens"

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

    def check(self) -> None:
        cells, positions = (len(self.layers), len(self.token_ids)), len(self.token_ids)
        if (
            not positions
            or len(self.tokens) != positions
            or len(self.offsets) not in (0, positions)
        ):
            raise ValueError("its tokens and token ids do not match")
        ids = {*np.unique(self.top_ids).tolist(), *self.pins, *self.token_ids}
        if not self.top_ids.size or not ids <= self.vocabulary.keys():
            raise ValueError("some of its tokens have no text")
        check_shapes((*cells, *(self.top_ids.shape[2:3] or (1,))), self.top_ids, self.top_probs)
        for series in series_in(self):
            check_shapes((cells[0], positions - series.measure.lacks_last), series.values)
        for word in self.words.values():
            word.check(len(self.layers))

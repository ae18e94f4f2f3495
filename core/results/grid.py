"""The lens at every layer and position of one prompt."""

import msgspec

from thinkin.core.probes.intervention import Shift
from thinkin.core.results.run import Array, Run
from thinkin.core.results.words import WordScore


class TokenTrack(msgspec.Struct, eq=False):
    """One token's standing at each [layer][position]. Rank 1 is the top token."""

    logprob: Array
    rank: Array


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

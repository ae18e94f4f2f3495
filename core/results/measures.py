"""The quantities by which a heatmap can be coloured."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from thinkin.core.languages.attribution import LANGUAGES
from thinkin.core.present.colours import ENTROPY_CEILING
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.grid import Grid, TokenTrack
from thinkin.core.results.run import Array
from thinkin.core.support.text import token_label
from thinkin.data.errors import InputError

LANGUAGE = "language"
"""The colouring by each cell's leading language, which has no ramp."""

_RANK_DIGITS = 4


@dataclass(frozen=True)
class Measure:
    title: str
    levels: Callable[[], Array]
    """[layer][position] on the ramp: 0 is the blue, confident end and 1 the red one."""
    ends: tuple[str, str]
    """What the two ends of the ramp stand for."""


def measures(grid: Grid) -> dict[str, Measure]:
    """Every measure that this grid has the data for. The next token's lack the last position."""
    bits = ("0", f"{ENTROPY_CEILING:g}+ bits")
    found = {
        "entropy": Measure("entropy", lambda: grid.entropy / ENTROPY_CEILING, bits),
        "probability": Measure("top probability", lambda: 1 - grid.top_probs[..., 0], ("1", "0")),
        "kl": Measure("KL to the last layer", lambda: grid.kl / ENTROPY_CEILING, bits),
    }
    found |= _of_token("next", "the next token", grid.next_token)
    for token, track in grid.pins.items():
        found |= _of_token(f"pin-{token}", token_label(grid.vocabulary[token]), track)
    for code, shares in grid.languages.items():
        found[f"share-{code}"] = _of_share(code, shares)
    return found


def colourings(grid: Grid) -> dict[str, str]:
    """The key and title of every colouring that the grid allows."""
    titles = {key: measure.title for key, measure in measures(grid).items()}
    return titles | ({LANGUAGE: "leading language"} if grid.languages else {})


def check_colouring(grids: Sequence[Grid], colouring: str) -> None:
    """One grid that has it is enough, since models give a pinned token different ids."""
    known = list(dict.fromkeys(key for grid in grids for key in colourings(grid)))
    _check_known(colouring, known)


def check_asked_colouring(query: LensQuery, colouring: str | None) -> None:
    """Before the work. A pin's id is not known until then."""
    known = ["entropy", "probability", "kl", "next-probability", "next-rank"]
    known += ["pin-ID-probability", "pin-ID-rank"] if query.pins else []
    known += [*(f"share-{code}" for code in LANGUAGES), LANGUAGE] if query.languages else []
    _check_known(re.sub(r"^pin-\d+", "pin-ID", colouring or "entropy"), known)


def _check_known(colouring: str, known: Sequence[str]) -> None:
    if colouring not in known:
        raise InputError(f"This result has no measure {colouring}. Choose from {', '.join(known)}.")


def measure_for(grid: Grid, colouring: str) -> Measure | None:
    """None stands for the leading language. A grid without the measure shows its entropy."""
    if colouring == LANGUAGE and grid.languages:
        return None
    available = measures(grid)
    return available.get(colouring, available["entropy"])


def _of_token(key: str, name: str, track: TokenTrack) -> dict[str, Measure]:
    return {
        f"{key}-probability": Measure(
            f"probability of {name}", lambda: 1 - np.exp(track.logprob), ("1", "0")
        ),
        f"{key}-rank": Measure(
            f"rank of {name}",
            lambda: np.log10(np.maximum(track.rank, 1)) / _RANK_DIGITS,
            ("1", f"{10**_RANK_DIGITS:,}+"),
        ),
    }


def _of_share(code: str, shares: Array) -> Measure:
    return Measure(f"share of {code}", lambda: 1 - shares, ("1", "0"))


def contributions(grid: Grid, token: int, position: int) -> Array:
    """[block][attention, MLP]: what each adds to a pin's log-probability, given sublayers."""
    if not grid.has_sublayers:
        return np.zeros((0, 2))
    return np.diff(grid.pins[token].logprob[:, position]).reshape(-1, 2)


def settling_row(grid: Grid, position: int) -> int:
    """The first row from which the top token is already the last layer's, and stays so."""
    top = grid.top_ids[:, position, 0]
    return len(top) - int(np.cumprod((top == top[-1])[::-1]).sum())

"""What a grid holds for each layer and position, declared once.

Allocating, streaming and checking a grid, its colourings, its CSV and the details of a cell all
go by `MEASURES`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from thinkin.core.results.run import Array
from thinkin.core.support.text import percent, probability

_MOST_BITS = 10
_RANK_DIGITS = 4


@dataclass(frozen=True)
class Unit:
    write: Callable[[float], str]
    level: Callable[[Array], Array]
    """Places values on the colour ramp, where 0 is the blue, confident end and 1 the red one."""
    ends: tuple[str, str]
    """What those two ends stand for."""
    dtype: type = np.float32
    name: str = ""


BITS = Unit(
    "{:.2f}".format, lambda bits: bits / _MOST_BITS, ("0", f"{_MOST_BITS}+ bits"), name="bits"
)
PROBABILITY = Unit(probability, lambda chance: 1 - chance, ("1", "0"))
LOGPROB = Unit(lambda nats: probability(math.exp(nats)), lambda nats: 1 - np.exp(nats), ("1", "0"))
SHARE = Unit(percent, PROBABILITY.level, ("1", "0"))
RANK = Unit(
    lambda rank: f"#{int(rank):,}",
    lambda rank: np.log10(np.maximum(rank, 1)) / _RANK_DIGITS,
    ("1", f"{10**_RANK_DIGITS:,}+"),
    np.int32,
)


@dataclass(frozen=True)
class Measure:
    key: str
    """Its name in a CSV."""
    title: str
    unit: Unit
    colouring: str = ""
    """Its name for `--colour`, where that is not its key. `{}` here and in the title is a label."""
    arrays: Callable[[Any], Mapping[Any, Array]] | None = None
    """Finds a grid's [layer][position] arrays by label. Without it the measure is plain: a field
    of the grid and of the read-out's statistics, both named as its key."""
    follows: str = ""
    """What its labels are: `next`, `pin` or `language`."""
    short_title: str = ""

    def colouring_of(self, label: Any) -> str:
        return (self.colouring or self.key).format(label)

    @property
    def lacks_last(self) -> bool:
        """The last position has no next token."""
        return self.follows == "next"


def _of_tokens(
    follows: str, name: str, tracks: Callable[[Any], Mapping[Any, Any]]
) -> list[Measure]:
    def measure(field: str, quantity: str, unit: Unit) -> Measure:
        return Measure(
            f"{follows}_{field}",
            f"{quantity} of {name}",
            unit,
            f"pin-{{}}-{quantity}" if follows == "pin" else f"{follows}-{quantity}",
            lambda grid: {label: getattr(track, field) for label, track in tracks(grid).items()},
            follows,
        )

    return [measure("logprob", "probability", LOGPROB), measure("rank", "rank", RANK)]


TOP = Measure(
    "top_probability",
    "top probability",
    PROBABILITY,
    "probability",
    lambda grid: {"": grid.top_probs[..., 0]},
)
MEASURES = [
    Measure("entropy", "entropy", BITS),
    TOP,
    Measure("kl", "KL to the last layer", BITS, short_title="KL"),
    *_of_tokens("next", "the next token", lambda grid: {"": grid.next_token}),
    *_of_tokens("pin", "{}", lambda grid: grid.pins),
    Measure("language_share", "share of {}", SHARE, "share-{}", lambda g: g.languages, "language"),
]


def plain_measures() -> list[Measure]:
    return [measure for measure in MEASURES if measure.arrays is None]


class Series(NamedTuple):
    """One measure's values at every cell, for one pinned token or language if it has labels."""

    measure: Measure
    label: Any
    values: Array

    @property
    def colouring(self) -> str:
        return self.measure.colouring_of(self.label)


def series_in(grid: Any) -> list[Series]:
    """A grid that was saved before a plain measure was added has None for it."""
    return [
        Series(measure, label, values)
        for measure in MEASURES
        for label, values in (
            measure.arrays(grid) if measure.arrays else {"": getattr(grid, measure.key)}
        ).items()
        if values is not None
    ]

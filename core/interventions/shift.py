"""The difference between two languages in the residual stream, and shifts along it."""

import math

import msgspec
import numpy as np

from thinkin.core.probes.intervention import Shift
from thinkin.core.results.run import Array, Run
from thinkin.data.errors import InputError

MAX_STRENGTH = 1000


def check_shift(strength: float, dimensions: int | None) -> None:
    """The checks that need no model."""
    if not (math.isfinite(strength) and abs(strength) <= MAX_STRENGTH):
        raise InputError(f"The strength must be between -{MAX_STRENGTH} and {MAX_STRENGTH}.")
    if dimensions is not None and dimensions < 1:
        raise InputError(f"The number of dimensions must be 1 or more, not {dimensions}.")


def default_layer(depth: int) -> int:
    return round(depth * 2 / 3)


class Direction(msgspec.Struct, eq=False):
    """The mean state where the answer is in `target`, less the mean where it is in `source`."""

    source: str
    target: str
    vectors: Array
    """[layer][width]"""

    def concentration(self, layer: int) -> Array:
        """[k - 1]: the share of the squared length that lies in the k largest dimensions."""
        totals: Array = np.sort(self._vector(layer) ** 2)[::-1].cumsum()
        totals /= totals[-1] or 1
        return totals

    def shift(self, layer: int, strength: float = 1.0, dimensions: int | None = None) -> Shift:
        """The layer's vector times `strength`, with all but its largest `dimensions` zeroed."""
        check_shift(strength, dimensions)
        vector = self._vector(layer)
        width = len(vector)
        kept = min(dimensions or width, width)
        vector[np.argsort(-np.abs(vector), kind="stable")[kept:]] = 0
        share = f"{kept} of" if kept < width else "all"
        return Shift(
            layer=int(layer),
            vector=tuple((vector * strength).tolist()),
            description=f"{self.source}→{self.target}, layer {layer}, ×{strength:g}, "
            f"{share} {width} dimensions",
            concentration=tuple(self.concentration(layer).tolist()),
        )

    def _vector(self, layer: int) -> Array:
        if layer not in range(len(self.vectors)):
            raise InputError(
                f"This model has no layer {layer}. Choose one from 0 to {len(self.vectors) - 1}."
            )
        return np.array(self.vectors[int(layer)], np.float64)


def random_like(shift: Shift, seed: int) -> Shift:
    """A shift of the same length at the same layer, in a random direction."""
    vector = np.random.default_rng(seed).standard_normal(len(shift.vector))
    vector *= np.linalg.norm(shift.vector) / np.linalg.norm(vector)
    return Shift(layer=shift.layer, vector=tuple(vector.tolist()), description="random direction")


class Answers(msgspec.Struct):
    """Counts of prompts, all of which ask for the source language."""

    source: int = 0
    target: int = 0
    """Greedy decoding spells that language's word."""
    target_likelier: int = 0
    """The target language's word is more probable than the source's, whatever is decoded."""


class ShiftTrial(Run, kw_only=True, eq=False):
    source: str
    target: str
    shift: Shift
    rows: list[int]
    """The word list's rows that were asked."""
    unshifted: Answers
    shifted: Answers
    random: Answers

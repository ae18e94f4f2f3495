"""Boils a model's curves down to peaks, middle-layer shares and the layer of takeover.

A figure that the curves do not bear out is None.
"""

from collections.abc import Mapping

import msgspec
import numpy as np
from msgspec.structs import replace

from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Array

NOTICEABLE = 0.01
"""Below this probability, being the likeliest of the tracked words means nothing."""

ABOVE_CONTROL = 2
"""How many times its control's probability a language needs, to count in the middle layers."""


class LanguageSummary(msgspec.Struct, frozen=True):
    peak: float
    peak_layer: float
    middle_share: float | None
    """Its part of all tracked probability from half to nine tenths of the depth."""
    peak_spelling: str = ""
    """The spelling that adds the most to the peak."""
    peak_item_share: float | None = None
    """In a study, the part of the peak that comes from that spelling's item."""
    unshared_peak: float | None = None
    """In a study with items whose words two languages share, the peak without them."""


class Summary(msgspec.Struct, frozen=True):
    languages: dict[str, LanguageSummary]
    target: str | None
    takeover_layer: float | None
    """From here on the target leads every other language, at a noticeable probability."""

    @property
    def has_shares(self) -> bool:
        return any(own.middle_share is not None for own in self.languages.values())


def summarise(
    layers: Array,
    curves: Mapping[str, Array],
    target: str | None = None,
    *,
    controls: Mapping[str, Array] | None = None,
    certain: Array | bool = True,
) -> Summary:
    """Summarise probabilities by layer. The default target is the leader at the last layer.

    `certain` says at which layers the target's lead is more than the luck of a sample.
    """
    if not curves:
        return Summary({}, None, None)
    shares = _middle_shares(layers, curves, controls or {})
    languages = {
        label: LanguageSummary(float(row.max()), float(layers[row.argmax()]), shares.get(label))
        for label, row in curves.items()
    }
    if target is None or target not in curves:
        target = max(curves, key=lambda label: curves[label][-1])
    leads = (curves[target] >= NOTICEABLE) & certain
    for label in curves.keys() - {target}:
        leads &= curves[target] > curves[label]
    run = int(np.cumprod(leads[::-1]).sum())
    return Summary(languages, target, float(layers[-run]) if run else None)


def _middle_shares(
    layers: Array, curves: Mapping[str, Array], controls: Mapping[str, Array]
) -> dict[str, float]:
    """Empty where there is too little probability to share out."""
    depth = layers / max(layers[-1], 1)
    middle = (depth >= 0.5) & (depth <= 0.9)
    counted = {
        label: curve[middle].astype(np.float64)
        for label, curve in curves.items()
        if label not in controls
        or curve[middle].sum() > ABOVE_CONTROL * controls[label][middle].sum()
    }
    total = np.sum(list(counted.values()), axis=0)
    if np.max(total, initial=0) < NOTICEABLE:
        return {}
    return {label: float(np.sum(counted.get(label, 0)) / total.sum()) for label in curves}


def grid_curves(grid: Grid, position: int = -1) -> dict[str, Array]:
    """The tracked words' probabilities by layer or, without words, the languages' shares."""
    if grid.words:
        return {label: np.exp(word.logprob) for label, word in grid.words.items()}
    return {label: shares[:, position] for label, shares in grid.languages.items()}


def grid_summary(grid: Grid, target: str | None = None, position: int = -1) -> Summary:
    summary = summarise(grid.layers, grid_curves(grid, position), target)
    for label, word in grid.words.items():
        spelling = word.spelling_at(int(word.logprob.argmax()))
        summary.languages[label] = replace(summary.languages[label], peak_spelling=spelling)
    return summary


def contributions(grid: Grid, token: int, position: int) -> Array:
    """[block][attention, MLP]: what each adds to a pin's log-probability, given sublayers."""
    if not grid.probe.sublayers:
        return np.zeros((0, 2))
    return np.diff(grid.pins[token].logprob[:, position]).reshape(-1, 2)


def settling_row(grid: Grid, position: int) -> int:
    """The first row from which the top token is already the last layer's, and stays so."""
    top = grid.top_ids[:, position, 0]
    return len(top) - int(np.cumprod((top == top[-1])[::-1]).sum())

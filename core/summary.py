"""Boils a model's curves down to peaks, middle-layer shares and the layer of takeover."""

from collections.abc import Mapping

import msgspec
import numpy as np

from thinkin.core.results import Array, Grid

NOTICEABLE = 0.01
"""Below this probability, being the likeliest of the tracked words means nothing."""


class LanguageSummary(msgspec.Struct, frozen=True):
    peak: float
    peak_layer: float
    middle_share: float
    """Its part of all tracked probability from half to nine tenths of the depth."""


class Summary(msgspec.Struct, frozen=True):
    languages: dict[str, LanguageSummary]
    target: str | None
    takeover_layer: float | None
    """From here on the target leads every other language, at a noticeable probability."""


def summarise(layers: Array, curves: Mapping[str, Array], target: str | None = None) -> Summary:
    """Summarise probabilities by layer. The default target is the leader at the last layer."""
    if not curves:
        return Summary({}, None, None)
    table = np.array(list(curves.values()), dtype=np.float64)
    depth = layers / max(layers[-1], 1)
    middle = table[:, (depth >= 0.5) & (depth <= 0.9)].sum(axis=1)
    shares = middle / (middle.sum() or 1.0)
    languages = {
        label: LanguageSummary(float(row.max()), float(layers[row.argmax()]), float(share))
        for label, row, share in zip(curves, table, shares, strict=True)
    }
    labels = list(curves)
    if target is None or target not in curves:
        target = labels[int(table[:, -1].argmax())]
    own = table[labels.index(target)]
    leads = (own >= table.max(axis=0)) & (own >= NOTICEABLE)
    run = int(np.cumprod(leads[::-1]).sum())
    return Summary(languages, target, float(layers[-run]) if run else None)


def grid_curves(grid: Grid, position: int = -1) -> dict[str, Array]:
    """The tracked words' probabilities by layer or, without words, the languages' shares."""
    if grid.words:
        return {label: np.exp(word.logprob) for label, word in grid.words.items()}
    return {label: shares[:, position] for label, shares in grid.languages.items()}

"""The colours that the terminal and the figures share."""

from collections.abc import Iterable

import numpy as np

from thinkin.core.results import Array

# Okabe and Ito's set, which stays distinct under the common colour-vision deficiencies.
_FIXED = {"en": "#E69F00", "ja": "#56B4E9", "fr": "#009E73", "zh": "#CC79A7", "other": "#999999"}
_SPARE = ("#D55E00", "#0072B2", "#B8A800", "#8E6BD8", "#7FB800", "#A6761D")

ENTROPY_RAMP = ("#2447A8", "#5F8AE0", "#B4C9F0", "#EFDDD0", "#F0A07E", "#D9553F", "#A50F26")
"""Blue for a concentrated distribution and red for a dispersed one, as in the paper."""

ENTROPY_CEILING = 10.0
"""The bits at which the ramp ends."""


def language_colours(labels: Iterable[str]) -> dict[str, str]:
    """A colour for each label. The paper's four languages always get the same ones."""
    labels = list(dict.fromkeys(labels))
    others = [label for label in labels if label not in _FIXED]
    spare = {label: _SPARE[index % len(_SPARE)] for index, label in enumerate(others)}
    return {label: (_FIXED | spare)[label] for label in labels}


def is_dark(colours: Array) -> Array:
    """Where white text has a higher WCAG contrast than black."""
    linear = np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)
    return np.asarray(linear @ (0.2126, 0.7152, 0.0722) <= 0.179)

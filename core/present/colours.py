"""The colours that the terminal and the figures share."""

import colorsys
import math
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import cycle

import numpy as np

from thinkin.core.results.run import Array
from thinkin.data.languages import language_code

# Okabe and Ito's set, which stays distinct under the common colour-vision deficiencies.
_FIXED = {"en": "#E69F00", "ja": "#56B4E9", "fr": "#009E73", "zh": "#CC79A7", "other": "#999999"}
_FIXED |= {"de": "#D55E00", "ko": "#0072B2", "es": "#B8A800", "ru": "#8E6BD8", "ar": "#7FB800"}
_FIXED |= {"hi": "#A6761D", "it": "#00B3B3", "pt": "#D6336C"}
_FIXED[""] = _FIXED["other"]  # a curve that needs no label
_SPARE = ("#C8553D", "#3F7FBF", "#9A9A2E", "#A070C0", "#4FA05A", "#B07A55")
"""For labels that are not languages."""

RAMP = ("#2447A8", "#5F8AE0", "#B4C9F0", "#EFDDD0", "#F0A07E", "#D9553F", "#A50F26")
"""Blue for a concentrated distribution and red for a dispersed one, as in the paper."""


def language_colours(labels: Iterable[str]) -> dict[str, str]:
    """A colour for each label. A language has the same one, whatever is beside it."""
    colours = {label: _own_colour(label) for label in labels}
    spare = cycle(_SPARE)
    return {label: colour or next(spare) for label, colour in colours.items()}


@lru_cache(maxsize=256)
def _own_colour(label: str) -> str | None:
    code = language_code(label)
    if code is None or code in _FIXED:
        return _FIXED.get(code or label)
    hue, lightness = divmod(zlib.crc32(code.encode()) % 1080, 3)
    channels = colorsys.hls_to_rgb(hue / 360, 0.4 + lightness / 10, 0.55)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def is_dark(colour: str) -> bool:
    """Whether white text has a higher WCAG contrast than black."""
    rgb = channels(colour)
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return bool(linear @ (0.2126, 0.7152, 0.0722) <= 0.179)


def channels(colour: str) -> Array:
    """Red, green and blue from 0 to 1."""
    return np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255


@lru_cache(maxsize=4096)
def blend(base: str, colour: str, amount: float) -> str:
    mixed = channels(base) * (1 - amount) + channels(colour) * amount
    return "#" + bytes(round(255 * channel) for channel in mixed.tolist()).hex()


def smooth(stops: Sequence[str], steps: int) -> list[str]:
    places = np.linspace(0, len(stops) - 1, steps).tolist()
    return [blend(stops[math.floor(at)], stops[math.ceil(at)], at % 1) for at in places]

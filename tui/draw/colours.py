"""Colour ramps for each kind of terminal."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.console import Console
from rich.style import Style

from thinkin.core.present.colours import ENTROPY_RAMP, is_dark

_SMOOTH_STEPS = 25
_SHADES = " ░▒▓█"

# Below true colour each step is one of the terminal's own colours, so that none merge.
RAMPS = {
    "paper": {
        "truecolor": " ".join(ENTROPY_RAMP),
        "256": "#0000af #005fd7 #5f87ff #87afff #afd7ff #e4e4e4 #ffd7af #ffaf87 #ff875f #d75f5f "
        "#af0000",
        "standard": "#0000aa #5555ff #00aaaa #aaaaaa #ffff55 #ff5555 #aa0000",
    },
    "colour-blind": {
        "truecolor": "#00204d #31446b #666970 #958f78 #cbba69 #ffea46",
        "256": "#00005f #005f87 #5f5f87 #808080 #afaf87 #d7d75f #ffff5f",
        "standard": "#0000aa #5555ff #aaaaaa #ffff55 #ffffff",
    },
}


def _rgb(colour: str) -> ColorTriplet:
    return Color.parse(colour).get_truecolor()


def blend(base: str, colour: str, amount: float) -> str:
    return blend_rgb(_rgb(base), _rgb(colour), amount).hex


@cache
def on_colour(background: str) -> Style:
    """Black or white text, whichever has the higher WCAG contrast."""
    light = not is_dark(np.array(_rgb(background).normalized))
    return Style(color="#000000" if light else "#ffffff", bgcolor=background)


@dataclass(frozen=True)
class Swatch:
    style: Style
    shade: str = ""
    """Stands in for the colour where there is none."""


@dataclass(frozen=True)
class Ink:
    """What a terminal can show, and what the user has chosen."""

    depth: str | None = "truecolor"
    """`truecolor`, `256`, `standard`, or None for no colour."""
    ramp: str = "paper"
    background: str = "#121212"

    @classmethod
    def of(cls, console: Console) -> "Ink":
        return cls(None if console.no_color else console.color_system)

    def swatches(self) -> tuple[Swatch, ...]:
        return _swatches(self.depth, self.ramp)

    def tint(self, colour: str) -> str | None:
        """A faint background for a band. Too few colours leave none to spare."""
        return blend(self.background, colour, 0.25) if self.depth in ("truecolor", "256") else None


@cache
def _swatches(depth: str | None, ramp: str) -> tuple[Swatch, ...]:
    if depth is None:
        return tuple(Swatch(Style(), shade) for shade in _SHADES)
    stops = RAMPS[ramp].get(depth, RAMPS[ramp]["standard"]).split()
    if depth == "truecolor":
        places = (step * (len(stops) - 1) / (_SMOOTH_STEPS - 1) for step in range(_SMOOTH_STEPS))
        padded = [*stops, stops[-1]]
        stops = [blend(padded[int(at)], padded[int(at) + 1], at % 1) for at in places]
    return tuple(Swatch(on_colour(stop)) for stop in stops)

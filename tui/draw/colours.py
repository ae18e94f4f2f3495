"""Colour ramps for each kind of terminal."""

from dataclasses import dataclass
from functools import cache

from rich.console import Console
from rich.style import Style

from thinkin.core.present.colours import RAMP, blend, is_dark, smooth

_SMOOTH_STEPS = 25

# Below true colour each step is one of the terminal's own colours, so that none merge.
RAMPS = {
    "paper": {
        "truecolor": " ".join(RAMP),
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


@cache
def on_colour(background: str) -> Style:
    """Black or white text, whichever has the higher WCAG contrast."""
    return Style(color="#ffffff" if is_dark(background) else "#000000", bgcolor=background)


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

    def ramp_colours(self) -> list[str]:
        return _ramp_colours(self.depth, self.ramp)

    def tint(self, colour: str) -> str | None:
        """A faint background for a band. Too few colours leave none to spare."""
        return blend(self.background, colour, 0.25) if self.depth in ("truecolor", "256") else None


@cache
def _ramp_colours(depth: str | None, ramp: str) -> list[str]:
    stops = RAMPS[ramp].get(depth or "", RAMPS[ramp]["standard"]).split()
    return smooth(stops, _SMOOTH_STEPS) if depth == "truecolor" else stops

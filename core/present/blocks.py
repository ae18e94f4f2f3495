"""The parts that a result is presented in. They hold plain text and numbers, and no styling."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from thinkin.core.present.shading import Shading
from thinkin.core.results.run import Array
from thinkin.core.results.study import Curve


@dataclass(frozen=True)
class Paragraph:
    text: str
    role: Literal["heading", "body", "note", "verbatim"] = "note"


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    bars: Sequence[float] = ()
    """For each row, its last column as a length from 0 to 1."""
    labels: Sequence[str] = ()
    """For each row, the curve whose colour it has."""
    essential: int | None = None
    """How many columns must stay where there is no room for all. None is all of them."""


@dataclass(frozen=True)
class Chart:
    """Charts of one quantity share their y axis, and a label has one colour throughout."""

    quantity: str
    layers: Array
    curves: Mapping[str, Curve]
    names: Mapping[str, str] = field(default_factory=dict)
    """What a legend calls each curve, if there is to be one."""
    controls: Mapping[str, Curve] = field(default_factory=dict)
    minor: bool = False
    ticks: Sequence[str] = ()
    """Names for the points, where those are not layers."""


@dataclass(frozen=True)
class Panel:
    """Charts over one x axis, with the figures that sum them up."""

    title: str
    subtitle: str
    charts: Sequence[Chart]
    table: Table | None = None
    conclusion: str = ""
    remarks: Sequence[str] = ()
    """What must be said wherever the charts are shown."""
    about: tuple[str, str] = ("", "")
    """Its model and its setting, for where the remarks stand apart from it."""


@dataclass(frozen=True)
class PanelGrid:
    rows: Sequence[Sequence[Panel]]
    """A renderer breaks a row that is too wide for it."""

    @property
    def panels(self) -> list[Panel]:
        return [panel for row in self.rows for panel in row]


@dataclass(frozen=True)
class Heatmap:
    """Its arrays and functions cover every cell, of which `rows` and `positions` are shown."""

    layers: Array
    tokens: Sequence[str]
    rows: range
    positions: range
    shading: Shading
    text: Callable[[int, int], str]
    details: Callable[[int, int], Iterable[str]] = lambda row, position: ()
    generated: int = 0
    """How many of the last tokens were not typed."""
    title: str = ""


Block = Paragraph | Table | PanelGrid | Heatmap


@dataclass(frozen=True)
class Page:
    """A result, as every renderer is given it."""

    title: str
    figure: Sequence[Block]
    """Shown everywhere."""
    summary: Sequence[Paragraph | Table] = ()
    """Shown in the terminal and on the web."""
    details: Sequence[Paragraph | Table] = ()
    """Shown on the web, where a table is folded under its title."""
    notes: Sequence[str] = ()
    """About the input. Where room is short, only the first few are shown."""
    footnotes: Sequence[str] = ()
    """How it was made."""


def y_ranges(charts: Iterable[Chart]) -> dict[str, tuple[float, float]]:
    """For each quantity, the lowest and highest that its charts reach. Both take in 0 to 0.01."""
    ranges: dict[str, tuple[float, float]] = {}
    for chart in charts:
        low, high = ranges.get(chart.quantity, (0.0, 0.01))
        for curve in (*chart.curves.values(), *chart.controls.values()):
            low, high = np.nanmin(curve.low, initial=low), np.nanmax(curve.high, initial=high)
        ranges[chart.quantity] = float(low), float(high)
    return ranges


def attributed(notes: Sequence[tuple[tuple[str, str], Iterable[str]]]) -> list[str]:
    """Each note once, after the models and settings that it is about, unless that is all."""
    owners: dict[str, list[tuple[str, str]]] = {}
    for about, own in notes:
        for note in own:
            owners.setdefault(note, []).append(about)
    everyone = [about for about, _ in notes]
    return [f"{who}: {n}" if (who := _who(own, everyone)) else n for n, own in owners.items()]


def _who(some: Sequence[tuple[str, str]], everyone: Sequence[tuple[str, str]]) -> str:
    models, settings = (list(dict.fromkeys(names)) for names in zip(*some, strict=True))
    if len(models) * len(settings) > len({*some}):
        return "; ".join(map(", ".join, some))
    telling = zip((models, settings), zip(*everyone, strict=True), strict=True)
    return ", ".join(" and ".join(names) for names, every in telling if {*names} != {*every})

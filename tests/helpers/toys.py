"""A lens, an intervention and a kind of result, as another package would add them."""

from typing import Annotated

import numpy as np

from thinkin.core import Intervention, Lens
from thinkin.core.present.blocks import Chart, Page, Panel, PanelGrid, Table
from thinkin.core.present.kind import ResultKind
from thinkin.core.results.run import Run
from thinkin.core.results.study import Curve
from thinkin.core.support.options import Option

ENTRY_POINTS = f"""
[thinkin.lenses]
mirror = {__name__}:Mirror
[thinkin.interventions]
scale = {__name__}:Scale
[thinkin.results]
norms = {__name__}:NORMS
"""


class Mirror(Lens):
    def translate(self, states):
        return states.flip(-1)


class Scale(Intervention, frozen=True):
    """Multiplies the stream from a position on."""

    layer: Annotated[int, Option("where", example="2")]
    factor: Annotated[float, Option("by how much")] = 3.0
    start: Annotated[int, Option("the first position")] = 0

    def apply(self, stream, layer, positions):
        scaled = (positions >= self.start)[..., None] & (layer == self.layer)
        return stream.where(~scaled, stream * self.factor)


class Norms(Run, kw_only=True):
    kind = "norms"
    label: str
    lengths: np.ndarray


def _page(runs, _):
    charts = [Chart("length", run.layers, {run.label: Curve.exact(run.lengths)}) for run in runs]
    table = Table(("label", "longest"), [(run.label, f"{run.lengths.max():.1f}") for run in runs])
    return Page("Norms", [PanelGrid([[Panel("The stream", "", charts)]]), table])


def _rows(runs, _):
    return ({"label": run.label, "layer": run.layers, "value": run.lengths} for run in runs)


NORMS = ResultKind(Norms, _page, ("label", "layer", "value"), _rows)


def install(folder):
    """As pip would, so that any process with the folder on its path finds them."""
    (about := folder / "toys-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: toys\nVersion: 1\n")
    (about / "entry_points.txt").write_text(ENTRY_POINTS)
    return folder

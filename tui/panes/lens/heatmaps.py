"""One or two heatmaps and the inspector: what each asks the engine for, and which are shown."""

from itertools import cycle

from msgspec.structs import replace

from thinkin.core.hub.spec import ModelSpec
from thinkin.core.present.shading import needs_languages
from thinkin.core.probes.probe import Probe
from thinkin.core.probes.query import LensQuery
from thinkin.data.prompts import PromptEntry
from thinkin.tui.state.context import Context
from thinkin.tui.state.grid_tracker import GridTracker
from thinkin.tui.widgets.heatmap import HeatmapView
from thinkin.tui.widgets.inspector import Inspector
from thinkin.tui.widgets.lines import Lines

_ROOM_FOR_THREE = 120
"""Narrower than this, two heatmaps leave no room for the inspector."""


class Heatmaps:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.views = [HeatmapView(GridTracker(context), name) for name in ("first", "second")]
        self.shown = self.views[:1]
        self.inspector = Inspector(context)
        self._zooms = cycle(("heatmaps", "inspector", "both"))
        self._zoom = "both"

    def _request(self, spec: ModelSpec, probe: Probe, entry: PromptEntry | None) -> LensQuery:
        now = self.context.workspace
        own = spec.name == now.model.name
        return self.context.query(
            entry,
            pins=now.pins.get(spec.name, ()),
            languages=needs_languages(now.colouring),
            continuation=now.continuation if own and not entry else (),
            probe=probe if own else now.plain_probe,
        )

    def _wanted(self) -> list[tuple[ModelSpec, Probe]]:
        """The model; and beside it the same model under the interventions, or another one."""
        context, now = self.context, self.context.workspace
        if not now.probe.interventions:
            return [(spec, now.probe) for spec in (now.model, now.beside) if spec]
        before = replace(now.probe, interventions=())
        saved = context.viewed.grid_for(now.model, context.query(probe=before))
        if not context.live and saved and saved.probe.interventions:
            return [(now.model, now.probe)]  # the file has no grid from before them
        return [(now.model, before), (now.model, now.probe)]

    def request(self) -> None:
        wanted = self._wanted()
        self.shown = self.views[: len(wanted)]
        for view, (spec, probe) in zip(self.shown, wanted, strict=True):
            view.tracker.show(spec, self._request(spec, probe, None), self.context.workspace.column)
            if view.tracker.complete:
                upcoming = self.context.neighbours()
                view.tracker.compute_ahead(self._request(spec, probe, entry) for entry in upcoming)
        for view in self.views[len(wanted) :]:
            view.tracker.leave()

    def arrange(self) -> None:
        has_cells = any(view.tracker.partial for view in self.shown)
        has_room = len(self.shown) == 1 or self.context.app.size.width >= _ROOM_FOR_THREE
        visible: list[Lines] = [self.inspector] if self._zoom == "inspector" else [*self.shown]
        if self._zoom == "both" and has_cells and has_room:
            visible.append(self.inspector)
        self.inspector.set_class(self._zoom == "inspector", "alone")
        for widget in *self.views, self.inspector:
            if widget.display != (widget in visible):
                widget.display = widget in visible
            widget.redraw()

    def zoom(self) -> None:
        self._zoom = next(self._zooms)

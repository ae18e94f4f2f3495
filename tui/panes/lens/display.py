"""What the heatmaps show: their colours, pins, layers and width, and a second model."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from thinkin.core.hub.spec import ModelSpec
from thinkin.core.present.shading import LANGUAGE, LEADING_LANGUAGE, colourings
from thinkin.core.probes.query import check_pins
from thinkin.data.errors import InputError
from thinkin.tui.dialogs.choice import Choice
from thinkin.tui.dialogs.form import Field, Form
from thinkin.tui.dialogs.picker import ModelPicker
from thinkin.tui.panes.lens.cursor import Cursor
from thinkin.tui.state.context import Context

_CELL_WIDTHS = range(4, 31)


@dataclass
class Display:
    context: Context
    cursor: Cursor

    async def action_colour(self) -> None:
        def chosen(colouring: str | None) -> None:
            if colouring:
                self.context.update(colouring=colouring)

        options = colourings(self.cursor.inspection.grid)
        if self.context.live:
            options.setdefault(LANGUAGE, LEADING_LANGUAGE)
        await self.context.ask(
            Choice("Colour by", options, self.context.workspace.colouring), chosen
        )

    def _set_pins(self, tokens: tuple[int, ...]) -> None:
        self.context.require_live()
        check_pins(tokens)
        if spec := self.cursor.tracker.spec:
            self.context.update(pins=self.context.workspace.pins | {spec.name: tokens})

    def action_pin(self) -> None:
        cell = self.cursor.inspection
        token, pins = cell.token, self.context.workspace.pins.get(cell.grid.model, ())
        self._set_pins(tuple(p for p in pins if p != token) if token in pins else (*pins, token))

    def action_clear_pins(self) -> None:
        self._set_pins(())

    async def action_layer_range(self) -> None:
        def accept(values: dict[str, str]) -> None:
            bounds = re.fullmatch(r"\s*(\d*)\s*(?:[-–:]|\.\.)?\s*(\d*)\s*", values["Layers"])
            low, high = (int(bounds[1] or 0), int(bounds[2] or last)) if bounds else (1, 0)
            if not low <= min(high, last):
                raise InputError(f"Give layers from 0 to {last}, as in {last // 2}-{last}.")
            self.context.update(layer_range=(low, high) if values["Layers"].strip() else None)

        last = int(self.cursor.inspection.grid.layers[-1])
        current = "-".join(f"{end:g}" for end in self.context.workspace.layer_range or ())
        field = Field("Layers", current, f"{last // 2}-{last}")
        await self.context.ask(Form("Layer range", [field], accept, "Leave it empty for all."))

    def action_overview(self) -> None:
        self.context.update(overview=not self.context.workspace.overview)

    def action_widen(self, step: int) -> None:
        if (width := self.context.workspace.cell_width + step) in _CELL_WIDTHS:
            self.context.update(cell_width=width, overview=False)

    async def action_beside(self) -> None:
        def chosen(specs: tuple[ModelSpec, ...] | None) -> None:
            if specs:
                other = next((spec for spec in specs if spec != now.model), specs[0])
                self.context.update(beside=other, probe=unchanged, column=None)

        now = self.context.workspace
        unchanged = replace(now.probe, interventions=())
        if now.beside or now.probe.interventions:
            self.context.update(beside=None, probe=unchanged, column=None)
        elif self.context.live:
            await self.context.ask(ModelPicker(self.context, [now.model], several=False), chosen)
        else:
            chosen(now.compared)

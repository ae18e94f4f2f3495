"""The Lens tab."""

import re
from typing import ClassVar

import numpy as np
from textual.binding import Binding, BindingType

from thinkin.core.hub.spec import ModelSpec
from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import LANGUAGE, colourings, settling_row
from thinkin.core.support.limits import MAX_PINS
from thinkin.core.support.text import token_label
from thinkin.data.errors import InputError
from thinkin.tui import keys
from thinkin.tui.dialogs.choice import Choice
from thinkin.tui.dialogs.form import Field, Form
from thinkin.tui.dialogs.picker import ModelPicker
from thinkin.tui.panes.analyses import AnalysesPane

_CELL_WIDTHS = range(4, 31)


class LensPane(AnalysesPane):
    KEYS: ClassVar[list[Binding]] = [*keys.PROMPT, *keys.LENS, *keys.BEYOND]
    BINDINGS: ClassVar[list[BindingType]] = [*keys.MOVEMENT, *KEYS]

    _sought = ""

    def saved_colouring(self) -> str | None:
        colouring = self.context.workspace.colouring
        return colouring if all(colouring in colourings(grid) for grid in self.runs()) else None

    async def action_colour(self) -> None:
        def chosen(colouring: str | None) -> None:
            if colouring:
                self.context.update(colouring=colouring)

        options = colourings(self.inspection.grid)
        if self.context.live:
            options.setdefault(LANGUAGE, "leading language")
        await self.app.push_screen(
            Choice("Colour by", options, self.context.workspace.colouring), chosen
        )

    def _set_pins(self, tokens: tuple[int, ...]) -> None:
        self.require_live()
        if len(tokens) > MAX_PINS:
            raise InputError(f"At most {MAX_PINS} tokens can be pinned. Unpin some.")
        if self.tracker.spec:
            self.context.update(pins=self.context.workspace.pins | {self.tracker.spec.name: tokens})

    def action_pin(self) -> None:
        cell = self.inspection
        token, pins = cell.token, self.context.workspace.pins.get(cell.grid.model, ())
        self._set_pins(tuple(p for p in pins if p != token) if token in pins else (*pins, token))

    def action_clear_pins(self) -> None:
        self._set_pins(())

    async def action_find(self) -> None:
        def accept(values: dict[str, str]) -> None:
            self._sought = values["Token"]
            self.action_match(1)

        about = "Looks among every cell's top tokens, in any case. Then n and N step through them."
        await self.app.push_screen(Form("Find", [Field("Token", self._sought)], accept, about))

    def action_match(self, step: int) -> None:
        cell, partial = self.inspection, self.tracker.partial
        if not self._sought or partial is None:
            raise InputError(f"Press {self.key('find')} and type a token to find.")
        grid = cell.grid
        hits = np.isin(grid.top_ids, _matching_ids(grid, self._sought)) & partial.ready[:, None]
        # Column by column, and from the last layer down, as the screen reads.
        places = np.flatnonzero(hits.any(2)[::-1].T)
        if not len(places):
            so_far = "" if partial.ready.all() else " computed so far"
            raise InputError(f"No cell{so_far} has {self._sought!r} among its top tokens.")
        depth = len(grid.layers)
        here = cell.position * depth + depth - 1 - cell.row
        index = (
            np.searchsorted(places, here, "right")
            if step > 0
            else np.searchsorted(places, here) - 1
        )
        position, from_top = divmod(int(places[index % len(places)]), depth)
        self.go_to(depth - 1 - from_top, position)
        self.action_select(int(hits[depth - 1 - from_top, position].argmax()))

    def action_settle(self) -> None:
        cell = self.inspection
        self.go_to(settling_row(cell.grid, cell.position), cell.position)

    async def action_layer_range(self) -> None:
        def accept(values: dict[str, str]) -> None:
            bounds = re.fullmatch(r"\s*(\d*)\s*(?:[-–:]|\.\.)?\s*(\d*)\s*", values["Layers"])
            low, high = (int(bounds[1] or 0), int(bounds[2] or last)) if bounds else (1, 0)
            if not low <= min(high, last):
                raise InputError(f"Give layers from 0 to {last}, as in {last // 2}-{last}.")
            self.context.update(layer_range=(low, high) if values["Layers"].strip() else None)

        last = int(self.inspection.grid.layers[-1])
        current = "-".join(f"{end:g}" for end in self.context.workspace.layer_range or ())
        field = Field("Layers", current, f"{last // 2}-{last}")
        await self.app.push_screen(Form("Layer range", [field], accept, "Leave it empty for all."))

    def action_overview(self) -> None:
        self.context.update(overview=not self.context.workspace.overview)

    def action_widen(self, step: int) -> None:
        if (width := self.context.workspace.cell_width + step) in _CELL_WIDTHS:
            self.context.update(cell_width=width, overview=False)

    async def action_beside(self) -> None:
        def chosen(specs: tuple[ModelSpec, ...] | None) -> None:
            if specs:
                other = next((spec for spec in specs if spec != now.model), specs[0])
                self.context.update(beside=other, shift=None, column=None)

        now = self.context.workspace
        if now.beside or now.shift:
            self.context.update(beside=None, shift=None, column=None)
        elif self.context.live:
            await self.app.push_screen(
                ModelPicker(self.context, [now.model], several=False), chosen
            )
        else:
            chosen(now.compared)


def _matching_ids(grid: Grid, sought: str) -> list[int]:
    """The tokens that are the text, or failing that the ones that contain it."""
    wanted = sought.replace("␣", " ").casefold()
    texts = {token: text.casefold() for token, text in grid.vocabulary.items()}
    whole = [t for t, text in texts.items() if wanted in (text, text.strip(), token_label(text))]
    if np.isin(grid.top_ids, whole).any():
        return whole
    return [token for token, text in texts.items() if wanted in text]

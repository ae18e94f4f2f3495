"""Jumps to a token anywhere in the grid, or to where the prediction settles."""

from dataclasses import dataclass

import numpy as np

from thinkin.core.results.grid import Grid
from thinkin.core.results.summary import settling_row
from thinkin.core.support.text import token_label
from thinkin.data.errors import InputError
from thinkin.tui.dialogs.form import Field, Form
from thinkin.tui.panes.lens.cursor import Cursor
from thinkin.tui.state.context import Context


@dataclass
class Finder:
    context: Context
    cursor: Cursor
    _sought: str = ""

    async def action_find(self) -> None:
        def accept(values: dict[str, str]) -> None:
            self._sought = values["Token"]
            self.action_match(1)

        about = "Looks among every cell's top tokens, in any case. Then n and N step through them."
        await self.context.ask(Form("Find", [Field("Token", self._sought)], accept, about))

    def action_match(self, step: int) -> None:
        cell, partial = self.cursor.inspection, self.cursor.tracker.partial
        if not self._sought or partial is None:
            raise InputError(f"Press {self.context.key('find')} and type a token to find.")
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
        self.cursor.go_to(depth - 1 - from_top, position)
        self.cursor.action_select(int(hits[depth - 1 - from_top, position].argmax()))

    def action_settle(self) -> None:
        cell = self.cursor.inspection
        self.cursor.go_to(settling_row(cell.grid, cell.position), cell.position)


def _matching_ids(grid: Grid, sought: str) -> list[int]:
    """The tokens that are the text, or failing that the ones that contain it."""
    wanted = sought.replace("␣", " ").casefold()
    texts = {token: text.casefold() for token, text in grid.vocabulary.items()}
    whole = [t for t, text in texts.items() if wanted in (text, text.strip(), token_label(text))]
    if np.isin(grid.top_ids, whole).any():
        return whole
    return [token for token, text in texts.items() if wanted in text]

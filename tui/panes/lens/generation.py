"""Continues the prompt a token at a time."""

import math

from thinkin.data.errors import InputError
from thinkin.tui.panes.lens.cursor import Cursor
from thinkin.tui.state.context import Context


class Generation:
    def __init__(self, context: Context, cursor: Cursor) -> None:
        self.context, self.cursor = context, cursor
        self._wanted: float = 0
        """Tokens still to generate, for `_subject`."""
        self._subject: object = None
        self._just_asked = False
        """A key goes on past the end of the text, where a stream stops."""

    def sync(self) -> None:
        now, tracker = self.context.workspace, self.cursor.tracker
        if tracker.failure or self._subject != (now.model, now.prompt, now.chat):
            self.stop()
        if self._wanted and tracker.current and tracker.partial and tracker.partial.ready[-1]:
            if tracker.partial.text_ends and not self._just_asked:
                self.stop()
                return
            self._wanted, self._just_asked = self._wanted - 1, False
            token = int(tracker.partial.grid.top_ids[-1, -1, 0])
            self.context.update(continuation=(*now.continuation, token), column=None)

    def stop(self) -> bool:
        """Returns whether it was generating."""
        generating, self._wanted = bool(self._wanted), 0
        return generating

    def _require_own_model(self) -> None:
        self.context.require_live()
        if self.cursor.tracker.spec != self.context.workspace.model:
            key = self.context.key("other_heatmap")
            raise InputError(f"Press {key}: only the first model continues.")

    def _ask_for(self, count: float) -> None:
        self._require_own_model()
        now = self.context.workspace
        self._wanted, self._subject = count, (now.model, now.prompt, now.chat)
        self._just_asked = True
        self.context.app.redraw()

    def action_generate(self) -> None:
        self._ask_for(0 if self._wanted == math.inf else self._wanted + 1)

    def action_stream(self) -> None:
        self._ask_for(0 if self._wanted else math.inf)

    def action_take(self) -> None:
        self._require_own_model()
        cell = self.cursor.inspection
        kept = cell.position + 1 - (len(cell.grid.tokens) - cell.grid.generated)
        if not self.cursor.tracker.current:
            raise InputError("That cell is not computed yet.")
        if kept < 0:
            raise InputError("A continuation starts at the prompt's end. Move there, or edit it.")
        self._wanted = self.cursor.selected = 0
        continuation = (*self.context.workspace.continuation[:kept], cell.token)
        self.context.update(continuation=continuation, column=None)

    def action_undo(self) -> None:
        self.stop()
        self.context.update(continuation=self.context.workspace.continuation[:-1])

"""Chooses one of a few options."""

from collections.abc import Mapping
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from thinkin.core.support.text import printable
from thinkin.tui.dialogs.dialog import Dialog
from thinkin.tui.keys import MOVEMENT
from thinkin.tui.widgets.rows import Rows


class Choice(Dialog[str]):
    """`options` maps each answer to its description."""

    BINDINGS: ClassVar[list[BindingType]] = [*MOVEMENT, Binding("enter", "choose", priority=True)]

    def __init__(self, title: str, options: Mapping[str, str], current: str) -> None:
        super().__init__()
        self._heading = title
        self._rows: Rows[str] = Rows(lambda key, _: Text(f" {printable(options[key])}"))
        self._rows.items = keys = list(options)
        self._rows.index = keys.index(current) if current in keys else 0
        self._rows.styles.height = min(len(keys), 18)

    def compose(self) -> ComposeResult:
        with self.frame(self._heading, "enter choose · esc cancel"):
            yield self._rows

    def action_move(self, _: int, down: int) -> None:
        self._rows.move(down)

    def action_choose(self) -> None:
        self.close(self._rows.current)

    def on_rows_chosen(self) -> None:
        self.action_choose()

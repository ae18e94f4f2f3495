"""How to read the screen, and every key."""

from collections.abc import Mapping
from typing import ClassVar

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from thinkin.tui.dialogs.dialog import Dialog
from thinkin.tui.keys import MOVEMENT, SECTIONS, keys_for

_READING = (
    "Each cell is the token that the model would say next if it stopped at that layer, after the "
    "token above its column. Blue is a concentrated guess and red a dispersed one. ␣ is a space, "
    "⏎ a newline and ⟨E9⟩ a byte of a character. In a summary, mid is a language's share of the "
    "tracked probability in the middle layers.\n\n"
    "The paper's models, Llama 2, Swallow and LLM-jp, are in the model picker and on the Compare "
    "tab. Ctrl+P searches every command."
)


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [*MOVEMENT, Binding("q,question_mark,f1", "close")]

    def __init__(self, keymap: Mapping[str, str]) -> None:
        super().__init__(classes="tall")
        self._keymap = keymap

    def compose(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        table.add_column(justify="right", style="bold", no_wrap=True)
        for title, bindings in SECTIONS.items():
            table.add_row()
            table.add_row("", Text(title, "bold underline"))
            for binding in bindings:
                keys = " ".join(keys_for(str(binding.id), self._keymap))
                table.add_row(Text(keys), Text(binding.tooltip))
        with self.frame("Help", "↑↓ scroll · esc close"), VerticalScroll():
            yield Static(Group(Text(_READING), table))

    def action_move(self, _: int, down: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=down, animate=False)

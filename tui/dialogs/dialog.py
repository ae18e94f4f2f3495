"""What the dialogs share: a frame, a title, and Esc."""

from typing import ClassVar, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from thinkin.core.support.text import printable
from thinkin.tui.widgets.ordered import KeysInOrder

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", priority=True)]

    def frame(self, title: str, hint: str) -> Vertical:
        frame = Vertical(classes="frame")
        frame.border_title, frame.border_subtitle = Text(printable(title)), Text(hint)
        return frame

    def action_close(self) -> None:
        self.close(None)

    def close(self, answer: Answer | None) -> None:
        if self.is_current:  # a second key can arrive before the first has closed it
            self.dismiss(answer)


class LineInput(Input, KeysInOrder):
    """One line of text that stays text, and does not blink."""

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(printable(value), placeholder, compact=True)
        self.cursor_blink = False

    def _on_paste(self, event: events.Paste) -> None:
        event.text = printable(" ".join(event.text.splitlines()))

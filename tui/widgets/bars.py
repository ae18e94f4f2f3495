"""The line of tabs at the top of the screen, and the line of keys at the bottom."""

from collections.abc import Callable

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding

from thinkin.tui.keys import EVERYWHERE
from thinkin.tui.state.context import Context
from thinkin.tui.state.workspace import Tab
from thinkin.tui.widgets.lines import Lines

_ACCENT = Style(color="#d78700", bold=True)


class TopBar(Lines):
    def __init__(self, context: Context, status: Callable[[], Text]) -> None:
        super().__init__()
        self._shared, self._status = context, status
        self._ends: list[tuple[int, Tab]] = []

    def draw(self, width: int, height: int) -> list[Text]:
        line, self._ends = Text(), []
        for tab in self._shared.tabs:
            active = "bold reverse" if tab == self._shared.workspace.tab else ""
            key = self._shared.key(tab)
            line.append(f" {key} {tab.capitalize()} ", active)
            self._ends.append((line.cell_len, tab))
        status = self._status()
        status.truncate(max(width - line.cell_len - 2, 0), overflow="ellipsis")
        return [Text.assemble(line, " " * (width - line.cell_len - status.cell_len - 1), status)]

    def on_click(self, event: events.Click) -> None:
        if tab := next((tab for end, tab in self._ends if event.x < end), None):
            self._shared.update(tab=tab)


class KeyBar(Lines):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._shared = context
        self.bindings: list[Binding] = []
        self.typing = False
        self._ends: list[tuple[int, Binding]] = []

    def draw(self, width: int, height: int) -> list[Text]:
        self._ends = []
        if self.typing:
            return [Text.assemble((" esc", _ACCENT), " done  ", ("f1", _ACCENT), " help")]
        hints = [
            (binding, self._hint(binding))
            for binding in (*self.bindings, *EVERYWHERE)
            if binding.show
        ]
        # The last two, help and quit, stay however narrow the terminal.
        while len(hints) > 2 and sum(hint.cell_len for _, hint in hints) > width:
            del hints[-3]
        line = Text()
        for binding, hint in hints:
            self._ends.append((line.append(hint).cell_len, binding))
        palette = Text.assemble(("^p", _ACCENT), " palette ")
        gap = width - line.cell_len - palette.cell_len
        return [Text.assemble(line, " " * gap, palette) if gap > 0 else line]

    def _hint(self, binding: Binding) -> Text:
        key = self._shared.key(str(binding.id))
        return Text.assemble((f" {key}", _ACCENT), f" {binding.description} ")

    async def on_click(self, event: events.Click) -> None:
        if binding := next((binding for end, binding in self._ends if event.x < end), None):
            owner = self.screen if binding in EVERYWHERE else self.screen.focused
            await self.app.run_action(binding.action, owner)

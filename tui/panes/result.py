"""The Result tab: a saved result of any kind, as it presents itself."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from thinkin.core.present.blocks import Page
from thinkin.core.present.kind import page_of
from thinkin.core.results.privacy import shareable
from thinkin.core.results.run import Run
from thinkin.tui import keys
from thinkin.tui.draw.colours import Ink
from thinkin.tui.draw.page import TextRenderer
from thinkin.tui.panes.pane import Pane
from thinkin.tui.state.context import Context
from thinkin.tui.widgets.lines import Lines


class _PageView(Lines):
    def __init__(self, context: Context, page: Page) -> None:
        super().__init__()
        self._shared, self._page = context, page
        self._rendered: tuple[TextRenderer, list[Text]] | None = None
        self.top = 0

    def draw(self, width: int, height: int) -> list[Text]:
        renderer = TextRenderer(self.app.console, self._shared.ink, width)
        if self._rendered is None or self._rendered[0] != renderer:
            self._rendered = renderer, renderer.page(self._page)
        lines = self._rendered[1]
        self.top = max(min(self.top, len(lines) - height), 0)
        return lines[self.top :]


class ResultPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [*keys.MOVEMENT]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._view = _PageView(context, page_of(self.runs()))

    def compose(self) -> ComposeResult:
        yield self._view

    def sync(self) -> None:
        self._view.redraw()

    def runs(self) -> Sequence[Run]:
        return self.context.viewed.others

    def copied_text(self) -> str:
        lines = TextRenderer(self.app.console, Ink(None), 100).page(page_of(shareable(self.runs())))
        return "".join(f"{line.plain.rstrip()}\n" for line in lines)

    def action_move(self, across: int, down: int) -> None:
        self._view.top += down
        self.sync()

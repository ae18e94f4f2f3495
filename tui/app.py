"""The Textual app: start, colours, errors and the end.

It paints before the rest is imported and the user's files are read, which on a network disk can
take a while. So this module imports nothing of `core` at the top.
"""

import asyncio
import gc
import os
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App, ComposeResult
from textual.widgets import Static

from thinkin.data.errors import ThinkinError

if TYPE_CHECKING:
    from textual.command import Provider

    from thinkin.tui.screen import MainScreen
    from thinkin.tui.state.context import Context


def _commands() -> "type[Provider]":
    from thinkin.tui.palette import Commands

    return Commands


class Explorer(App[ThinkinError]):
    """Ends with the error that `prepare` raised, if any."""

    TITLE = "thinkin"
    CSS_PATH = "app.tcss"
    COMMANDS: ClassVar[set["type[Provider] | Callable[[], type[Provider]]"]] = {_commands}

    def __init__(self, prepare: "Callable[[Explorer], Context]") -> None:
        # Without colour, only the terminal's own theme keeps the text cursor visible.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        if self.no_color:
            self.theme = "ansi-dark"
        self.animation_level = "none"
        self._prepare = prepare
        self.context: Context | None = None
        self._main: MainScreen | None = None

    def compose(self) -> ComposeResult:
        yield Static(" thinkin is opening…")

    async def on_ready(self) -> None:
        from thinkin.tui.screen import MainScreen

        try:
            context = self.context = self._prepare(self)
        except ThinkinError as error:
            self.exit(error)
            return
        if context.workspace.theme in self.available_themes and not self.no_color:
            self.theme = context.workspace.theme
        self._use_theme(context)
        self.theme_changed_signal.subscribe(self, lambda _: self._use_theme(context))
        if context.config.keys:
            self.set_keymap(context.config.keys)
        self._main = MainScreen(context)
        await self.push_screen(self._main)
        if not self.is_headless:
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGHUP, self._hang_up)
            loop.add_signal_handler(signal.SIGTERM, self._terminate)
        if not gc.isenabled():
            gc.freeze()  # or each full collection would walk the libraries, and hold up a key
            gc.enable()

    def _use_theme(self, context: "Context") -> None:
        context.update(theme=context.workspace.theme if self.no_color else self.theme)

    def redraw(self) -> None:
        if self._main:
            self._main.sync()

    def warn(self, problem: str | Exception) -> None:
        from thinkin.core.support.errors import describe

        error = ThinkinError(problem) if isinstance(problem, str) else problem
        self.notify(describe(error), severity="warning", markup=False, timeout=10)

    async def run_action(self, *args: Any, **kwargs: Any) -> bool:
        """An action that cannot be done says why, and the app goes on."""
        try:
            return await super().run_action(*args, **kwargs)
        except (ThinkinError, OSError) as error:
            self.warn(error)
            return True

    def keep_everything(self) -> None:
        if self.context:
            if self.context.live:
                self.context.autosave.remember(self.context.workspace)
            self.context.autosave.flush()

    def _terminate(self) -> None:
        self.keep_everything()  # first, since a stalled terminal can hold up the exit
        self.exit()

    def _hang_up(self) -> None:
        # The terminal is gone, and an orderly exit would wait to write to it.
        self.keep_everything()
        if self.context:
            self.context.engine.stop()
        os._exit(128 + signal.SIGHUP)

    async def on_unmount(self) -> None:
        self.keep_everything()
        if self.context:
            self._main = None
            await self.context.engine.close()

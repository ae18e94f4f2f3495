"""The Textual app: start, colours, errors and the end."""

import asyncio
import os
import signal
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App
from textual.screen import Screen

from thinkin.core.errors import describe
from thinkin.data.errors import ThinkinError
from thinkin.tui.draw.colours import Ink
from thinkin.tui.screen import MainScreen
from thinkin.tui.state.context import Context

if TYPE_CHECKING:
    from textual.command import Provider


def _commands() -> "type[Provider]":
    from thinkin.tui.palette import Commands

    return Commands


class Explorer(App[None]):
    TITLE = "thinkin"
    CSS_PATH = "app.tcss"
    COMMANDS: ClassVar[set["type[Provider] | Callable[[], type[Provider]]"]] = {_commands}

    def __init__(self, context: Context) -> None:
        # Without colour, only the terminal's own theme keeps the text cursor visible.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.context = context
        self.animation_level = "none"
        context.spawn = lambda work: self.run_worker(work)
        context.engine.on_change = lambda: context.on_change()
        context.keeper.on_problem = self._warn
        context.terminal = replace(
            Ink.of(self.console), depth=None if self.no_color else self.console.color_system
        )
        if self.no_color:
            self.theme = "ansi-dark"
        elif context.workspace.theme in self.available_themes:
            self.theme = context.workspace.theme
        self._use_theme()

    def get_default_screen(self) -> Screen[None]:
        return MainScreen(self.context)

    def on_mount(self) -> None:
        if self.context.config.keys:
            self.set_keymap(self.context.config.keys)
        self.theme_changed_signal.subscribe(self, lambda _: self._on_theme())
        for problem in self.context.keeper.problems:
            self._warn(problem)
        self.context.keeper.keep(self.context.workspace)
        if not self.is_headless:
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGHUP, self._hang_up)
            loop.add_signal_handler(signal.SIGTERM, self._terminate)

    def _use_theme(self) -> None:
        background = "#121212" if self.current_theme.dark else "#e0e0e0"
        self.context.terminal = replace(self.context.terminal, background=background)

    def _on_theme(self) -> None:
        self._use_theme()
        if not self.no_color:
            self.context.update(theme=self.theme)

    def _warn(self, problem: str) -> None:
        self.notify(describe(ThinkinError(problem)), severity="warning", markup=False, timeout=20)

    async def run_action(self, *args: Any, **kwargs: Any) -> bool:
        """An action that cannot be done says why, and the app goes on."""
        try:
            return await super().run_action(*args, **kwargs)
        except (ThinkinError, OSError) as error:
            self.notify(describe(error), severity="warning", markup=False)
            return True

    def keep_everything(self) -> None:
        if self.context.live:
            self.context.keeper.remember(self.context.workspace)
        self.context.keeper.flush()

    def _terminate(self) -> None:
        self.keep_everything()  # first, since a stalled terminal can hold up the exit
        self.exit()

    def _hang_up(self) -> None:
        # The terminal is gone, and an orderly exit would wait to write to it.
        self.keep_everything()
        self.context.engine.stop()
        os._exit(128 + signal.SIGHUP)

    async def on_unmount(self) -> None:
        self.context.on_change = lambda: None
        self.keep_everything()
        await self.context.engine.close()

"""The command palette, which offers whatever has a key."""

from collections.abc import Callable, Iterator
from functools import partial

from rich.text import Text
from textual.command import DiscoveryHit, Hit, Hits, Provider

from thinkin.tui.keys import EVERYWHERE
from thinkin.tui.screen import MainScreen


class Commands(Provider):
    def _commands(self) -> Iterator[tuple[str, Callable[[], object]]]:
        screen = self.screen
        if not isinstance(screen, MainScreen):
            return
        for owner, bindings in (screen.pane, screen.pane.KEYS), (screen, EVERYWHERE):
            for binding in bindings:
                key = screen.context.key(str(binding.id))
                run = partial(self.app.run_action, binding.action, owner)
                yield f"{binding.tooltip}  ({key})", run

    async def discover(self) -> Hits:
        for title, run in self._commands():
            yield DiscoveryHit(Text(title), run, text=title)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for title, run in self._commands():
            if score := matcher.match(title):
                yield Hit(score, Text(title), run, text=title)

"""Gathers the prompts that the Prompts tab lists."""

import asyncio
import os
from pathlib import Path

from thinkin.data.errors import ThinkinError
from thinkin.data.prompts import (
    PromptEntry,
    builtin_prompts,
    read_prompts,
)
from thinkin.tui.state import library
from thinkin.tui.state.context import Context
from thinkin.tui.state.search import PromptIndex

ALL = "all"


class Catalogue:
    """A source is indexed once. Only the small ones, history and bookmarks, are read again."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._files: dict[str, PromptIndex] = {}
        self._builtin: PromptIndex | None = None
        self._sources: list[PromptIndex] = []
        self.groups = [ALL]
        self.outdated = True

    async def add_file(self, name: str, encoding: str | None) -> None:
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for an unknown user)
        entries = await asyncio.to_thread(read_prompts, path, encoding)
        self._files[name] = PromptIndex(entries)

    def file_of(self, entry: PromptEntry | None, group: str) -> str | None:
        """The file that an entry came from or, with no entry, the group's emptiest."""
        named = {name: i.entries for name, i in self._files.items() if Path(name).name == group}
        if entry is None:
            return min(named, key=lambda name: len(named[name]), default=None)
        return next((name for name in named if any(e is entry for e in named[name])), None)

    def forget_files(self) -> None:
        self._files = {}

    async def load(self) -> list[ThinkinError]:
        """Returns what was wrong with any of the user's files."""
        if not self.outdated:
            return []
        context, errors = self._context, []
        names = list(dict.fromkeys((*context.config.prompt_files, *context.workspace.prompt_files)))
        for name in (name for name in names if name not in self._files):
            try:
                whole = os.path.abspath(os.path.expanduser(name))  # noqa: PTH100, PTH111
                await self.add_file(name, context.workspace.encodings.get(whole))
            except ThinkinError as error:
                errors.append(error)
                self._files[name] = PromptIndex([])
        self._builtin = self._builtin or PromptIndex(await asyncio.to_thread(builtin_prompts))
        own = await asyncio.to_thread(lambda: [*library.bookmarks(), *library.history()])
        saved = PromptIndex(context.viewed.prompts())
        self._files = {name: self._files[name] for name in names}
        self._sources = [saved, PromptIndex(own), *self._files.values(), self._builtin]
        groups = (entry.group for source in self._sources for entry in source.entries)
        # A file that cannot be read stays as an empty group, to be tried again or taken off.
        unread = (Path(name).name for name in names if not self._files[name].entries)
        self.groups = [ALL, *dict.fromkeys((*groups, *unread))]
        self.outdated = False
        return errors

    async def prepare(self) -> None:
        for source in self._sources:
            await source.prepare()

    async def search(self, query: str, group: str) -> list[PromptEntry]:
        ranked = [await source.search(query) for source in self._sources]
        found = (entry for tier in zip(*ranked, strict=True) for part in tier for entry in part)
        return [entry for entry in found if group in (ALL, entry.group)]

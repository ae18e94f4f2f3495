"""Keeps the workspace and the history on disk as the user works."""

import asyncio
import threading
from collections.abc import Callable

from thinkin.data.errors import ThinkinError
from thinkin.tui.state import library
from thinkin.tui.state.workspace import Workspace
from thinkin.tui.state.workspace_files import WorkspaceFiles

_DELAY_SECONDS = 0.3


class Autosave:
    def __init__(self, on_problem: Callable[[str], None], *, replaces: bool = True) -> None:
        """With `replaces` off, the workspace that comes back next time stays as it is."""
        self._files, self._replaces = WorkspaceFiles(), replaces
        self.first_run = True
        self._unsaved: Workspace | None = None
        self._saving: asyncio.Task[None] | None = None
        self._lock = threading.Lock()
        self._remembered: tuple[str, dict[str, str]] | None = None
        self._on_problem, self._has_complained = on_problem, False

    def restore(self) -> Workspace:
        """The newest workspace. The others' prompts go to the history, so none is lost."""
        earlier, damaged = self._files.read_all()
        self.first_run = not earlier
        for path in damaged:
            self._on_problem(f"The last view was damaged, and is set aside as {path}.")
        for workspace in earlier if self._replaces else ():
            self.remember(workspace)
        return earlier[-1] if earlier else Workspace()

    def remember(self, workspace: Workspace) -> None:
        entry = workspace.prompt, workspace.words
        if workspace.prompt and entry != self._remembered:
            self._remembered = entry
            try:
                library.remember(*entry)
            except ThinkinError as error:
                self._complain(error)

    def keep(self, workspace: Workspace) -> None:
        """Save it shortly, off the event loop: a network disk can take a while."""
        self._unsaved = workspace
        if self._saving is None:
            self._saving = asyncio.create_task(self._save_soon())

    async def _save_soon(self) -> None:
        while self._unsaved:
            await asyncio.sleep(_DELAY_SECONDS)
            if error := await asyncio.to_thread(self._save):
                self._complain(error)
        self._saving = None

    def flush(self) -> None:
        if self._saving:
            self._saving.cancel()
        self._save()

    def _save(self) -> ThinkinError | None:
        with self._lock:
            workspace = self._unsaved
            try:
                if workspace and self._replaces:
                    self._files.save(workspace)
            except ThinkinError as error:
                return error
            finally:
                if self._unsaved is workspace:
                    self._unsaved = None
        return None

    def _complain(self, error: ThinkinError) -> None:
        if not self._has_complained:
            self._has_complained = True
            self._on_problem(
                f"Your prompts are not being kept. {error} XDG_STATE_HOME sets the place."
            )

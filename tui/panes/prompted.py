"""A tab that shows the current prompt, with the keys that change it."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from textual import events
from textual.app import SuspendNotSupported
from textual.widgets import TextArea

from thinkin.core.results.grid import Grid
from thinkin.data.errors import InputError, ThinkinError
from thinkin.data.files import read_text
from thinkin.tui.dialogs.prompting import bookmark_form, words_form
from thinkin.tui.panes.pane import Pane
from thinkin.tui.state.catalogue import builtin_prompts
from thinkin.tui.state.trackers import GridTracker


class PromptedPane(Pane):
    SHOWS_PROMPT: ClassVar[bool] = True

    def trackers(self) -> Sequence[GridTracker]:
        raise NotImplementedError

    def leave(self) -> None:
        for tracker in self.trackers():
            tracker.reset()

    def retry(self) -> None:
        for tracker in self.trackers():
            tracker.stop()
            tracker.query = None

    def cancel(self) -> None:
        for tracker in self.trackers():
            tracker.cancel()

    def runs(self) -> list[Grid]:
        if any(tracker.busy for tracker in self.trackers()):
            raise InputError("The result is still being computed. Save it when it is whole.")
        grids = [
            tracker.partial.grid
            for tracker in self.trackers()
            if tracker.complete and tracker.partial
        ]
        if not grids:
            raise InputError("There is no result to save yet.")
        return grids

    def action_edit(self) -> None:
        self.context.autosave.remember(self.context.workspace)
        self.screen.set_focus(self.screen.query_one(TextArea))

    def on_paste(self, event: events.Paste) -> None:
        """Pasting needs no `e` first."""
        self.action_edit()
        self.screen.query_one(TextArea).post_message(events.Paste(event.text))

    def action_external_editor(self) -> None:
        self.context.autosave.remember(self.context.workspace)
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "prompt.txt"
            # Editors end a file with a newline, so the prompt is given one and loses one.
            path.write_bytes(self.context.workspace.prompt.encode() + b"\n")
            try:
                with self.app.suspend():
                    status = _run_editor(editor, path)
            except SuspendNotSupported as error:
                raise ThinkinError("This terminal cannot hand over to an editor.") from error
            if status:
                raise ThinkinError(f"{editor} failed, so the prompt is unchanged. Check $EDITOR.")
            text = read_text(path)
        self.context.update(prompt=text.removesuffix("\n"))

    async def action_words(self) -> None:
        self.require_live()
        await self.app.push_screen(words_form(self.context))

    async def action_bookmark(self) -> None:
        now = self.context.workspace
        await self.app.push_screen(bookmark_form(now.prompt, now.words))

    def action_chat(self) -> None:
        self.require_live()
        self.context.update(chat=not self.context.workspace.chat)

    def action_step(self, step: int) -> None:
        context = self.context
        if not context.neighbours():
            context.autosave.remember(context.workspace)
        if not context.playlist:
            context.playlist = builtin_prompts()
            context.playing = -1 if step > 0 else 0
        context.playing = (context.playing + step) % len(context.playlist)
        entry = context.playlist[context.playing]
        context.open_prompt(entry.text, entry.words)


def _run_editor(editor: str, path: Path) -> int:
    """Never raises: the terminal is given back to the app only on a normal return."""
    try:
        return subprocess.run([*shlex.split(editor), path], check=False).returncode
    except (OSError, ValueError):
        return 1

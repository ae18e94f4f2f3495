"""The keys that change the prompt, in the tabs that show it."""

import os
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from textual.app import SuspendNotSupported
from textual.widgets import TextArea

from thinkin.data.errors import ThinkinError
from thinkin.data.files import read_text
from thinkin.tui.dialogs.prompting import bookmark_form, words_form
from thinkin.tui.state.context import Context


@dataclass
class PromptKeys:
    context: Context

    def action_edit(self) -> None:
        screen = self.context.app.screen
        self.context.autosave.remember(self.context.workspace)
        screen.set_focus(screen.query_one(TextArea))

    def action_external_editor(self) -> None:
        self.context.autosave.remember(self.context.workspace)
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "prompt.txt"
            # Editors end a file with a newline, so the prompt is given one and loses one.
            path.write_bytes(self.context.workspace.prompt.encode() + b"\n")
            try:
                with self.context.app.suspend():
                    status = _run_editor(editor, path)
            except SuspendNotSupported as error:
                raise ThinkinError("This terminal cannot hand over to an editor.") from error
            if status:
                raise ThinkinError(f"{editor} failed, so the prompt is unchanged. Check $EDITOR.")
            text = read_text(path)
        self.context.update(prompt=text.removesuffix("\n"))

    async def action_words(self) -> None:
        self.context.require_live()
        await self.context.ask(words_form(self.context))

    async def action_bookmark(self) -> None:
        now = self.context.workspace
        await self.context.ask(bookmark_form(now.prompt, now.words))

    def action_chat(self) -> None:
        self.context.require_live()
        self.context.update(chat=not self.context.workspace.chat)

    def action_step(self, step: int) -> None:
        context = self.context
        if not context.neighbours():
            context.autosave.remember(context.workspace)
        entry = context.playlist.step(step)
        context.open_prompt(entry.text, entry.words)


def _run_editor(editor: str, path: Path) -> int:
    """Never raises: the terminal is given back to the app only on a normal return."""
    try:
        return subprocess.run([*shlex.split(editor), path], check=False).returncode
    except (OSError, ValueError):
        return 1

"""The Prompts tab: everything there is to open, filtered as you type."""

from pathlib import Path
from typing import ClassVar

import msgspec
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from thinkin.core.results.output import OutputFile
from thinkin.core.support.errors import describe
from thinkin.core.support.files import write_atomically
from thinkin.core.support.text import printable
from thinkin.data.errors import InputError
from thinkin.data.prompts import PromptEntry
from thinkin.tui import keys
from thinkin.tui.dialogs.dialog import LineInput
from thinkin.tui.dialogs.form import Field, Form
from thinkin.tui.dialogs.prompting import bookmark_form
from thinkin.tui.dialogs.saving import ENCODING, typed_path
from thinkin.tui.draw.labels import fit_text
from thinkin.tui.panes.pane import Pane, Saving
from thinkin.tui.state import library
from thinkin.tui.state.catalogue import Catalogue
from thinkin.tui.state.context import Context
from thinkin.tui.state.playlist import Playlist
from thinkin.tui.widgets.rows import Rows

_PREVIEW_CHARACTERS = 2000


class PromptsPane(Pane):
    KEYS: ClassVar[list[Binding]] = keys.PROMPTS
    BINDINGS: ClassVar[list[BindingType]] = [*keys.MOVEMENT, *KEYS]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._catalogue = Catalogue(context)
        self._search = LineInput(placeholder=f"{context.key('find')} to search")
        self._rows: Rows[PromptEntry] = Rows(self._row, self._groups, "Nothing matches.")
        self._preview = Static(classes="preview")
        self._group = 0
        self._fresh = False
        self._opens_when_found = self._searching = False

    def compose(self) -> ComposeResult:
        yield from (self._search, self._rows, self._preview)

    def sync(self) -> None:
        if not self._fresh:
            self._fresh = True
            self._look_up(reload=True)

    def leave(self) -> None:
        self._fresh = False

    def retry(self) -> None:
        self._catalogue.forget_files()
        self._fresh = False

    def _look_up(self, *, reload: bool = False) -> None:
        async def look_up() -> None:
            for error in await self._catalogue.load():
                self.notify(describe(error), severity="error", markup=False)
            groups = self._catalogue.groups
            self._group = min(self._group, len(groups) - 1)
            current = self._rows.current if reload else None
            found = await self._catalogue.search(self._search.value, groups[self._group])
            self._rows.show(found, found.index(current) if current in found[:5000] else 0)
            self._describe()
            self._searching = False
            if self._opens_when_found:
                self._opens_when_found = False
                self._open_or_explain()
            await self._catalogue.prepare()

        self._catalogue.outdated |= reload
        self._searching = True
        self.run_worker(look_up, exclusive=True)  # type: ignore[arg-type]

    def _groups(self, width: int) -> Text:
        line = Text(f"{len(self._rows.items):>7,} ", "dim")
        groups = self._catalogue.groups
        for index, group in list(enumerate(groups))[max(self._group - width // 20, 0) :]:
            line.append(
                f" {printable(group)} ", "not dim bold reverse" if index == self._group else ""
            )
        return line

    def _row(self, entry: PromptEntry, width: int) -> Text:
        last = entry.text.rstrip("\n").rpartition("\n")[2][: 2 * width]
        title = fit_text(printable(entry.title[:200]), width // 3) + " " if entry.title else ""
        return Text.assemble(
            (f" {fit_text(printable(entry.group), 12)}", "dim"), " ", title, printable(last)
        )

    def _describe(self) -> None:
        entry = self._rows.current or PromptEntry("", {}, "")
        words = "  ".join(f"{label}={word}" for label, word in entry.words.items())
        self._preview.border_title = Text(printable(words[:_PREVIEW_CHARACTERS] or "Prompt"))
        self._preview.update(Text(printable(entry.text[:_PREVIEW_CHARACTERS], keep_newlines=True)))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Only up and down work from the search box. Enter waits its turn behind the typing."""
        boxed = action in ("remove", "open") or (action == "move" and parameters[0] != 0)
        return not (boxed and self._search.has_focus)

    def action_move(self, across: int, down: int) -> None:
        if across:
            self._group = min(max(self._group + across, 0), len(self._catalogue.groups) - 1)
            self._look_up()
        self._rows.move(down)
        self._describe()

    def action_find(self) -> None:
        self.screen.set_focus(self._search)

    def on_input_changed(self) -> None:
        self._look_up()

    def on_rows_pointed(self) -> None:
        self._describe()

    def on_rows_chosen(self) -> None:
        self._open_or_explain()

    def on_input_submitted(self) -> None:
        self._opens_when_found = self._searching
        if not self._searching:
            self._open_or_explain()

    @property
    def _entry(self) -> PromptEntry:
        if self._rows.current is None:
            raise InputError("No prompt is selected.")
        return self._rows.current

    def _open_or_explain(self) -> None:
        try:
            self.action_open()
        except InputError as error:
            self.context.say(str(error))

    def action_open(self) -> None:
        context, entry = self.context, self._entry
        context.autosave.remember(context.workspace)
        context.playlist = Playlist(self._rows.items, self._rows.index)
        context.open_prompt(entry.text, entry.words, tab=context.last_prompt_tab)

    async def action_bookmark(self) -> None:
        form = bookmark_form(self._entry.text, self._entry.words)
        await self.app.push_screen(form, lambda _: self._look_up(reload=True))

    async def action_add_file(self) -> None:
        async def accept(values: dict[str, str]) -> None:
            path = typed_path(values["File"]).absolute()
            encoding = values["Encoding"].strip() or None
            await self._catalogue.add_file(str(path), encoding)
            added = self.context.workspace.with_prompt_file(str(path), encoding)
            self.context.update(prompt_files=added.prompt_files, encodings=added.encodings)
            self._look_up(reload=True)

        about = "Text with a prompt a line, JSON Lines, or a table with a prompt column."
        await self.app.push_screen(Form("Add prompts", [Field("File"), ENCODING], accept, about))

    def action_remove(self) -> None:
        entry, files = self._rows.current, self.context.workspace.prompt_files
        group = entry.group if entry else self._catalogue.groups[self._group]
        selected = self._catalogue.file_of(entry, group)
        kept = tuple(file for file in files if file != selected)
        if entry and group == library.BOOKMARKS:
            library.remove_bookmark(entry.text)
            self.context.autosave.remember(
                self.context.workspace.changed(prompt=entry.text, words=entry.words)
            )
            self.context.say(f"Removed the bookmark {entry.title!r}. Its prompt is in the history.")
        elif kept != files:
            self.context.update(prompt_files=kept)
        else:
            raise InputError("Only a bookmark, or a file that was added here, can be removed.")
        self._look_up(reload=True)

    def zoom(self) -> None:
        self._preview.display = not self._preview.display

    def copied_text(self) -> str:
        return self._entry.text

    def saving(self) -> Saving:
        entries, text = self._rows.items, self.copied_text()

        def write(output: OutputFile) -> Path:
            path = output.path
            if path.suffix.lower() not in (".jsonl", ".txt"):
                raise InputError("Prompts are saved as .jsonl or .txt. Change the ending.")
            records = [{"prompt": e.text, "words": e.words, "title": e.title} for e in entries]
            listing = msgspec.json.Encoder().encode_lines(records)
            write_atomically(path, text.encode() if path.suffix.lower() == ".txt" else listing)
            return path

        return "prompts.jsonl", ".jsonl is every prompt listed; .txt is the selected one.", write

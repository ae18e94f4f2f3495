"""What the app's tabs and their parts share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from msgspec.structs import replace

from thinkin.core.engine.client import Engine
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.query import LensQuery
from thinkin.core.probes.words import as_words
from thinkin.core.results.partial import PartialGrid
from thinkin.core.support.text import printable
from thinkin.data.config import Config
from thinkin.data.errors import InputError
from thinkin.data.prompts import PromptEntry
from thinkin.tui.draw.colours import Ink
from thinkin.tui.keys import keys_for
from thinkin.tui.state.autosave import Autosave
from thinkin.tui.state.models import EngineModels
from thinkin.tui.state.playlist import Playlist
from thinkin.tui.state.viewed import ViewedResult
from thinkin.tui.state.workspace import Tab, Workspace

if TYPE_CHECKING:
    from thinkin.tui.app import Explorer
    from thinkin.tui.dialogs.dialog import Dialog


@dataclass
class Context:
    app: "Explorer"
    workspace: Workspace
    autosave: Autosave
    config: Config
    engine: Engine
    viewed: ViewedResult = field(default_factory=ViewedResult)
    models: EngineModels = field(default_factory=EngineModels)
    files_read: list[str | Path] = field(default_factory=list)
    """A result that is viewed, texts that are trained on, and the files of studies' probes."""
    debug: bool = False

    def __post_init__(self) -> None:
        self.live = not self.viewed.runs
        """A saved result names its models, and none is loaded until the user says so."""
        self.playlist = Playlist(self.viewed.prompts())
        self.last_prompt_tab: Tab = "lens"

    @property
    def ink(self) -> Ink:
        depth = None if self.app.no_color else self.app.console.color_system
        return Ink(
            depth, self.workspace.ramp, "#121212" if self.app.current_theme.dark else "#e0e0e0"
        )

    @property
    def tabs(self) -> list[Tab]:
        return [tab for tab in get_args(Tab) if tab != "result" or self.viewed.others]

    def key(self, action: str) -> str:
        return keys_for(action, self.config.keys)[0]

    def say(self, message: str) -> None:
        self.app.notify(printable(message, keep_newlines=True), markup=False)

    async def ask(
        self, dialog: "Dialog[Any]", answered: Callable[[Any], Any] | None = None
    ) -> None:
        await self.app.push_screen(dialog, answered)

    def require_live(self) -> None:
        if not self.live:
            raise InputError(f"This needs the model. Press {self.key('retry')} to load it.")

    def update(self, **changes: Any) -> None:
        self.workspace = self.workspace.changed(**changes)
        self.autosave.keep(self.workspace)
        self.app.redraw()

    def update_probe(self, **changes: Any) -> None:
        self.require_live()
        self.update(probe=replace(self.workspace.probe, **changes))

    def open_prompt(self, text: str, words: dict[str, str], **changes: Any) -> None:
        as_words(words)
        self.update(prompt=text, words=words, **changes)

    def query(self, entry: PromptEntry | None = None, **settings: Any) -> LensQuery:
        """For the current prompt, or for `entry`."""
        now = self.workspace
        prompt, words = (entry.text, entry.words) if entry else (now.prompt, now.words)
        return LensQuery(prompt, as_words(words), now.top_k, chat=now.chat, **settings)

    def neighbours(self) -> list[PromptEntry]:
        return self.playlist.neighbours(self.workspace.prompt)

    def finished_grid(self, spec: ModelSpec, query: LensQuery) -> PartialGrid | None:
        if self.live:
            return self.models.grids.get((spec, self.workspace.peers(spec), query))
        saved = self.viewed.grid_for(spec, query)
        return PartialGrid.finished(saved) if saved else None

    def inputs(self) -> list[str | Path | None]:
        """What no save may write over."""
        now = self.workspace
        specs = filter(None, (now.model, now.beside, *now.compared, *now.studied))
        listed = (
            *now.prompt_files,
            *self.config.prompt_files,
            now.study.get("Word list", "").strip(),
        )
        return [*self.files_read, *listed, *now.probe.inputs, *(spec.name for spec in specs)]

"""What the app's widgets share: the workspace, the engine and the finished grids."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from thinkin.core.engine.client import Engine
from thinkin.core.engine.messages import Failed, Loaded
from thinkin.core.hub.spec import DTYPES, QUANTIZATIONS, ModelSpec
from thinkin.core.probes.query import LensQuery, Probe, as_words
from thinkin.core.results.grid import Grid
from thinkin.core.results.partial import PartialGrid
from thinkin.core.results.run import Run
from thinkin.core.results.study import StudyRun
from thinkin.core.results.words import WordScore
from thinkin.data.config import Config
from thinkin.data.errors import InputError
from thinkin.data.prompts import PromptEntry
from thinkin.tui.draw.colours import Ink
from thinkin.tui.state.autosave import Autosave
from thinkin.tui.state.workspace import Tab, Workspace

_CACHED_CELLS = 1_000_000


class Cancellable(Protocol):
    def cancel(self) -> None: ...


def spec_of(run: Run) -> ModelSpec:
    quantize = run.quantize if run.quantize in QUANTIZATIONS else None
    dtype = run.dtype if run.dtype in DTYPES else None
    return ModelSpec(run.model.strip() or "unknown", quantize, dtype)


def typed_words(words: dict[str, WordScore]) -> dict[str, str]:
    return {label: word.typed for label, word in words.items()}


class Context:
    def __init__(
        self,
        workspace: Workspace,
        autosave: Autosave,
        config: Config,
        engine: Engine,
        saved: Sequence[Grid] | Sequence[StudyRun] = (),
    ) -> None:
        self.workspace, self.autosave, self.config, self.engine = (
            workspace,
            autosave,
            config,
            engine,
        )
        self.saved_grids = [run for run in saved if isinstance(run, Grid)]
        self.saved_studies = [run for run in saved if isinstance(run, StudyRun)]
        self.live = not saved
        """A saved result names its models, and none is loaded until the user says so."""
        self.terminal = Ink()
        self.last_prompt_tab: Tab = "lens"
        self.loaded: dict[ModelSpec, Loaded] = {}
        self.load_failures: dict[ModelSpec, Failed] = {}
        """Kept until the user retries, so that typing does not repeat a failing load."""
        self.approved: set[str] = set()
        """Models whose large download the user has agreed to."""
        self.approves_all = self.debug = False
        self.files_read: list[Path] = []
        """A result that is viewed, and texts that are trained on."""
        self.playlist: Sequence[PromptEntry] = self.saved_prompts()
        self.playing = 0
        self._grids: dict[tuple[ModelSpec, tuple[ModelSpec, ...], LensQuery], PartialGrid] = {}
        self.on_change: Callable[[], None] = lambda: None
        self.spawn: Callable[[Callable[[], Awaitable[None]]], Cancellable]

    @property
    def ink(self) -> Ink:
        return replace(self.terminal, ramp=self.workspace.ramp)

    def inputs(self) -> list[str | Path | None]:
        """What no save may write over."""
        now = self.workspace
        specs = filter(None, (now.model, now.beside, *now.compared, *now.studied))
        listed = (
            *now.prompt_files,
            *self.config.prompt_files,
            now.study.get("Word list", "").strip(),
        )
        return [*self.files_read, *listed, now.tuned_lens, *(spec.name for spec in specs)]

    def saved_prompts(self) -> list[PromptEntry]:
        words = {grid.prompt: typed_words(grid.words) for grid in self.saved_grids}
        return [PromptEntry(prompt, its_words, "result") for prompt, its_words in words.items()]

    def update(self, **changes: Any) -> None:
        self.workspace = self.workspace.changed(**changes)
        self.autosave.keep(self.workspace)
        self.on_change()

    def open_prompt(self, text: str, words: dict[str, str], **changes: Any) -> None:
        as_words(words)
        self.update(prompt=text, words=words, **changes)

    def query(self, entry: PromptEntry | None = None, **settings: Any) -> LensQuery:
        """For the current prompt, or for `entry`."""
        now = self.workspace
        prompt, words = (entry.text, entry.words) if entry else (now.prompt, now.words)
        settings.setdefault("probe", Probe(now.sublayers))
        return LensQuery(prompt, as_words(words), now.top_k, chat=now.chat, **settings)

    def neighbours(self) -> list[PromptEntry]:
        """The next and the previous prompt, while the current one comes from the list."""
        count = len(self.playlist)
        if not count or self.playlist[self.playing].text != self.workspace.prompt:
            return []
        usable = []
        for entry in (self.playlist[(self.playing + step) % count] for step in (1, -1)):
            with suppress(InputError):  # it is reported if the user steps to it
                as_words(entry.words)
                usable.append(entry)
        return usable

    def finished_grid(self, spec: ModelSpec, query: LensQuery) -> PartialGrid | None:
        if not self.live:
            wanted = spec, query.prompt, query.probe.shift
            matches = (g for g in self.saved_grids if (spec_of(g), g.prompt, g.shift) == wanted)
            return next(map(PartialGrid.finished, matches), None)
        return self._grids.get((spec, self.workspace.peers(spec), query))

    def keep_grid(
        self, spec: ModelSpec, peers: tuple[ModelSpec, ...], query: LensQuery, partial: PartialGrid
    ) -> None:
        self._grids[spec, peers, query] = partial
        while len(self._grids) > 48 or (
            sum(kept.grid.top_ids.size for kept in self._grids.values()) > _CACHED_CELLS * 8
        ):
            del self._grids[next(iter(self._grids))]

    def forget_results(self) -> None:
        """Before a retry: the files behind a model or a lens may have changed."""
        self._grids.clear()
        self.load_failures.clear()

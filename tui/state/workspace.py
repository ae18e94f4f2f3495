"""Everything about the screen that comes back after a restart."""

import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.intervention import Shift
from thinkin.core.probes.query import LensQuery, as_words
from thinkin.core.support.files import write_atomically
from thinkin.data.folders import state_folder
from thinkin.data.presets import PRESETS, STARTER_MODEL

Tab = Literal["lens", "compare", "study", "prompts"]

_PAPER = PRESETS["paper"]


class Workspace(msgspec.Struct, frozen=True):
    tab: Tab = "lens"
    prompt: str = '"The day" in French is "le jour".\n"The book" in French is "le'
    words: dict[str, str] = msgspec.field(default_factory=lambda: {"en": "book", "fr": "livre"})
    chat: bool = False

    model: ModelSpec = ModelSpec(STARTER_MODEL)
    beside: ModelSpec | None = None
    compared: tuple[ModelSpec, ...] = tuple(ModelSpec(m, _PAPER.quantize) for m in _PAPER.models)
    studied: tuple[ModelSpec, ...] = ()
    """Empty for the Lens tab's model."""

    # These three belong to `model`, and go when it does.
    continuation: tuple[int, ...] = ()
    tuned_lens: str | None = None
    shift: Shift | None = None
    pins: dict[str, tuple[int, ...]] = {}
    """Token ids, by model name."""

    layer: float | None = None
    column: int | None = None
    """The cursor. None stays on the last layer, or at the prompt's end."""
    depth: float = 1.0
    """The cursor of the charts, as a part of each model's depth."""
    layer_range: tuple[float, float] | None = None
    colouring: str = "entropy"
    sublayers: bool = False
    overview: bool = False
    cell_width: int = 10
    top_k: int = 8
    shared_layer_axis: bool = False
    theme: str = "textual-dark"
    ramp: Literal["paper", "colour-blind"] = "paper"
    study: dict[str, str] = {}
    """The Study tab's form."""
    prompt_files: tuple[str, ...] = ()
    encodings: dict[str, str] = {}
    """Of the prompt files that are not Unicode."""

    def changed(self, **changes: Any) -> "Workspace":
        """A copy with the changes, less whatever they make meaningless."""
        stale: dict[str, Any] = {}
        if changes.get("model", self.model).name != self.model.name:
            stale |= {"continuation": (), "tuned_lens": None, "shift": None, "column": None}
            stale |= {"layer_range": None, "layer": None}
        if any(changes.get(f, getattr(self, f)) != getattr(self, f) for f in ("prompt", "chat")):
            stale |= {"continuation": (), "column": None}
        return replace(self, **stale | changes)

    def with_prompt_file(self, name: str, encoding: str | None) -> "Workspace":
        others = {file: known for file, known in self.encodings.items() if file != name}
        return replace(
            self,
            prompt_files=tuple(dict.fromkeys((*self.prompt_files, name))),
            encodings=others | ({name: encoding} if encoding else {}),
        )

    def peers(self, spec: ModelSpec) -> tuple[ModelSpec, ...]:
        """The models that share a precision with `spec`: those beside it in any tab, and theirs."""
        groups = self.compared, self.studied, (self.model, self.beside or self.model)
        found = {spec}
        for group in groups * len(groups):
            if not found.isdisjoint(group):
                found.update(group)
        return tuple(sorted(found - {spec}, key=repr))

    def with_settings(self, **settings: Any) -> "Workspace":
        """A copy whose models all have these loading settings."""

        def each(specs: tuple[ModelSpec, ...]) -> tuple[ModelSpec, ...]:
            return tuple(replace(spec, **settings) for spec in specs)

        return replace(
            self,
            model=replace(self.model, **settings),
            beside=self.beside and replace(self.beside, **settings),
            compared=each(self.compared),
            studied=each(self.studied),
        )


class WorkspaceFiles:
    """Each running instance has a file of its own, so that none overwrites another's work."""

    def __init__(self) -> None:
        self._folder = state_folder() / "workspaces"
        self._own = self._folder / f"{os.getpid()}-{uuid.uuid4().hex[:8]}.json"
        self._superseded: list[Path] = []

    def read_all(self) -> tuple[list[Workspace], list[Path]]:
        """The earlier instances' workspaces, oldest first, and the damaged ones, set aside."""
        found, damaged = [], []
        for path in self._folder.glob("*.json"):
            with suppress(OSError):
                try:
                    workspace = msgspec.json.decode(path.read_bytes(), type=Workspace)
                    words = as_words(workspace.words)
                    LensQuery("", words, workspace.top_k).check()
                except (msgspec.DecodeError, ValueError):
                    damaged.append(path.rename(path.with_suffix(".damaged")))
                    continue
                found.append((path.stat().st_mtime_ns, workspace))
                self._superseded.append(path)
        return [workspace for _, workspace in sorted(found, key=lambda pair: pair[0])], damaged

    def save(self, workspace: Workspace) -> None:
        # Trust is given for one run, and a shared home folder sees machines with other devices.
        portable = workspace.with_settings(trust_remote_code=False, device=None)
        write_atomically(self._own, msgspec.json.encode(portable))
        while self._superseded:
            with suppress(OSError):
                self._superseded.pop().unlink()

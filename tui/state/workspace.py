"""Everything about the screen that comes back after a restart."""

from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.probe import Probe
from thinkin.data.presets import PRESETS, STARTER_MODEL

Tab = Literal["lens", "compare", "study", "prompts", "result"]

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

    continuation: tuple[int, ...] = ()
    probe: Probe = Probe()
    """Its lens and interventions belong to `model`, as the continuation does, and go with it."""
    pins: dict[str, tuple[int, ...]] = {}
    """Token ids, by model name."""

    layer: float | None = None
    column: int | None = None
    """The cursor. None stays on the last layer, or at the prompt's end."""
    depth: float = 1.0
    """The cursor of the charts, as a part of each model's depth."""
    layer_range: tuple[float, float] | None = None
    colouring: str = "entropy"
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

    @property
    def plain_probe(self) -> Probe:
        """For models other than `model`."""
        return Probe(sublayers=self.probe.sublayers)

    def changed(self, **changes: Any) -> "Workspace":
        """A copy with the changes, less whatever they make meaningless."""
        stale: dict[str, Any] = {}
        if changes.get("model", self.model).name != self.model.name:
            stale |= {"continuation": (), "probe": self.plain_probe, "column": None}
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

"""What the app knows of the engine's models, and the grids that they have finished."""

from thinkin.core.engine.messages import Failed, Loaded
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.partial import PartialGrid

_MOST_GRIDS, _MOST_TOP_TOKENS = 48, 8_000_000

GridKey = tuple[ModelSpec, tuple[ModelSpec, ...], LensQuery]
"""A model, those that share its precision, and what it was asked."""


class EngineModels:
    def __init__(self, *, approves_all: bool = False) -> None:
        self.loaded: dict[ModelSpec, Loaded] = {}
        self.load_failures: dict[ModelSpec, Failed] = {}
        """Kept until the user retries, so that typing does not repeat a failing load."""
        self.approved: set[str] = set()
        """Models whose large download the user has agreed to."""
        self._approves_all = approves_all
        self.grids: dict[GridKey, PartialGrid] = {}

    def may_download(self, spec: ModelSpec) -> bool:
        return self._approves_all or spec.name in self.approved

    def keep_grid(self, key: GridKey, partial: PartialGrid) -> None:
        self.grids[key] = partial
        while len(self.grids) > _MOST_GRIDS or (
            sum(kept.grid.top_ids.size for kept in self.grids.values()) > _MOST_TOP_TOKENS
        ):
            del self.grids[next(iter(self.grids))]

    def forget_results(self) -> None:
        """Before a retry: the files behind a model or a lens may have changed."""
        self.grids.clear()
        self.load_failures.clear()

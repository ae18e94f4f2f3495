"""The lenses, interventions and kinds of result, by name. Each is imported when it is needed."""

from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from thinkin.data.errors import InputError


class Registry:
    """Other packages add to it through its entry-point group, and scripts through `add`."""

    def __init__(self, group: str, what: str, built_in: dict[str, str]) -> None:
        self._group, self._what = group, what
        self._known: dict[str, Any] = dict(built_in)

    @cached_property
    def _installed(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return {point.name: point.value for point in entry_points(group=self._group)}

    def add(self, name: str, plugin: Any) -> None:
        self._known[name] = plugin

    def names(self) -> list[str]:
        return list(self._known | self._installed)

    def __contains__(self, name: object) -> bool:
        return name in self._known or name in self._installed

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise InputError(
                f"There is no {self._what} {name!r}. Choose from {', '.join(self.names())}, "
                "or install the package that adds it."
            )
        plugin = self._known.get(name) or self._installed[name]
        return resolve_name(plugin) if isinstance(plugin, str) else plugin


LENSES = Registry(
    "thinkin.lenses",
    "lens",
    {
        "logit": "thinkin.core.lenses.logit:LogitLens",
        "tuned": "thinkin.core.lenses.tuned.lens:TunedLens",
    },
)
INTERVENTIONS = Registry(
    "thinkin.interventions",
    "intervention",
    {"shift": "thinkin.core.interventions.shift:Shift"},
)
RESULT_KINDS = Registry(
    "thinkin.results",
    "kind of result",
    {
        "lens": "thinkin.core.present.grid:GRIDS",
        "study": "thinkin.core.present.study:STUDIES",
        "scores": "thinkin.core.present.study:SCORES",
        "shift": "thinkin.core.interventions.shift_trial:SHIFT_TRIALS",
    },
)

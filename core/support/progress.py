"""How slow work reports on itself."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from thinkin.core.support.text import format_bytes


class Progress(msgspec.Struct, frozen=True, tag=True):
    stage: str
    done: float = 0
    total: float = 0
    """Zero where the amount of work is unknown."""
    in_bytes: bool = False

    def __str__(self) -> str:
        if not self.total:
            return f"{self.stage}…"
        if self.in_bytes:
            return f"{self.stage} {format_bytes(self.done)} of {format_bytes(self.total)}"
        return f"{self.stage} {self.done:,.0f}/{self.total:,.0f}"


Report = Callable[[Progress], None]
_Item = TypeVar("_Item")


def ignore(_: Progress) -> None:
    pass


def in_batches(
    items: Sequence[_Item], size: int, stage: str, report: Report
) -> Iterator[Sequence[_Item]]:
    for start in range(0, len(items), size):
        report(Progress(stage, start, len(items)))
        yield items[start : start + size]


def silent_bar(on_update: Callable[[float, float], None]) -> Any:
    """A tqdm class that draws nothing and passes on (done, total), for libraries that want one."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # or a thread of tqdm's would call `refresh` too

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("name", None)
            super().__init__(*args, **kwargs | {"disable": False, "leave": False, "miniters": 1})

        def refresh(self, *_: Any, **__: Any) -> None:
            """Outside tqdm's lock, which it would keep for good when `on_update` cancels."""
            on_update(self.n, self.total or 0)

        def display(self, *_: Any, **__: Any) -> bool:
            return False

    return Bar

"""Changes a library's setting for a while, and puts it back."""

from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any, TypeVar

_Result = TypeVar("_Result")


@contextmanager
def swapped(table: MutableMapping[str, Any], key: str, value: Any) -> Iterator[None]:
    before = {key: table[key]} if key in table else {}
    table[key] = value
    try:
        yield
    finally:
        del table[key]
        table.update(before)


def surely(work: Callable[[], _Result], undo: Callable[[], object]) -> _Result:
    """Runs `work` and then `undo`, wherever an interrupt lands. `undo` must be safe to repeat.

    A `with` block has gaps as it is entered and left, and one `finally` can itself be cut short.
    """
    try:
        try:
            return work()
        finally:
            undo()
    finally:
        undo()

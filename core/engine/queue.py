"""The engine's waiting jobs, shared by the thread that listens and the one that works."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from thinkin.core.engine.messages import Job, LensTask, Reply
from thinkin.core.hub.spec import ModelSpec

_BURST_SECONDS = 0.05
"""An edit sends a job for each model. A load waits for the rest, of which one may need none."""


@dataclass(eq=False)
class Entry:
    number: int
    job: Job
    focus: int | None = None
    steps: Iterator[Reply] | None = None
    """The work under way. Dropping it lets go of the model, and the job then starts again."""
    delivered: int = 0
    """Study items that were sent before such a restart."""


class JobQueue:
    def __init__(self) -> None:
        self._entries: dict[int, Entry] = {}
        self._changed = threading.Condition()

    def add(self, number: int, job: Job) -> None:
        focus = job.task.focus if isinstance(job.task, LensTask) else None
        with self._changed:
            self._entries[number] = Entry(number, job, focus)
            self._changed.notify()

    def remove(self, number: int) -> None:
        with self._changed:
            self._entries.pop(number, None)

    def look(self, number: int, position: int | None) -> None:
        if entry := self._entries.get(number):
            entry.focus = position

    def waiting(self, spec: ModelSpec | None = None) -> list[Entry]:
        with self._changed:
            return [entry for entry in self._entries.values() if spec in (None, entry.job.spec)]

    def next(self, is_loaded: Callable[[ModelSpec], bool]) -> Entry:
        """The most urgent job; among equals, one that needs no load, and then the oldest."""

        def rank(entry: Entry) -> tuple[int, bool, int]:
            return entry.job.priority, not is_loaded(entry.job.spec), entry.number

        def ready() -> bool:
            return bool(self._entries) and not min(map(rank, self._entries.values()))[1]

        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._entries)
                self._changed.wait_for(ready, _BURST_SECONDS)
                if self._entries:
                    return min(self._entries.values(), key=rank)

    def should_stop(self, entry: Entry) -> bool:
        """Whether the job was cancelled, or a more urgent one has come."""
        waiting = self.waiting()
        return entry not in waiting or any(e.job.priority < entry.job.priority for e in waiting)

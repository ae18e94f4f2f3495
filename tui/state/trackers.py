"""Follows a job in the engine. The newest request wins, and a late answer is never seen."""

from collections.abc import Callable, Iterable
from functools import partial as bind

from thinkin.core.engine.client import Call
from thinkin.core.engine.messages import (
    Failed,
    Job,
    LensTask,
    Loaded,
    Loading,
    Look,
    Priority,
    Reply,
    Task,
)
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.partial import Columns, PartialGrid
from thinkin.core.support.progress import Progress
from thinkin.tui.state.context import Cancellable, Context

CANCELLED = Failed("Cancelled.")
NOT_LIVE = Failed("This is a saved result, and its model is not loaded.")


class JobTracker:
    """One model's job: its progress or its failure. Subclasses collect the results."""

    def __init__(self, context: Context, on_change: Callable[[], None]) -> None:
        self.context, self._on_change = context, on_change
        self.spec: ModelSpec | None = None
        self._peers: tuple[ModelSpec, ...] = ()
        self.progress: Progress | None = None
        self.failure: Failed | None = None
        self.loading = False
        self._worker: Cancellable | None = None
        self._call: Call | None = None

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def start(self, spec: ModelSpec, task: Task, priority: Priority = Priority.ON_SCREEN) -> None:
        was_loading = self.progress if self.loading and spec == self.spec else None
        self.stop()
        context, self.spec, self._peers = self.context, spec, self.context.workspace.peers(spec)
        self.failure = context.load_failures.get(spec) if context.live else NOT_LIVE
        if self.failure is None:
            self.loading = was_loading is not None or spec not in context.loaded
            self.progress = was_loading or Progress("Starting" if self.loading else "Working")
            approved = context.approves_all or spec.name in context.approved
            job = Job(spec, task, priority, approved, self._peers)
            self._worker = context.spawn(bind(self._follow, job))

    def stop(self, failure: Failed | None = None) -> None:
        if self._worker:
            self._worker.cancel()
            self.failure = failure
        self._worker = self._call = self.progress = None
        self.loading = False

    async def _follow(self, job: Job) -> None:
        with self.context.engine.call(job) as self._call:
            async for reply in self._call:
                self.loading = isinstance(reply, Loading)
                match reply:
                    case Loading(progress):
                        self.progress = progress
                    case Progress():
                        self.progress = reply
                    case Loaded():
                        self.context.loaded[job.spec], self.progress = reply, Progress("Working")
                        self.context.approved.discard(job.spec.name)  # a lens is asked about anew
                    case Failed():
                        self.failure = reply
                        for_lens = reply.kind == "download" and job.spec in self.context.loaded
                        if reply.kind in ("load", "download") and not for_lens:
                            self.context.load_failures[job.spec] = reply
                    case _:
                        self.receive(reply)
                self._on_change()
        self._worker = self._call = self.progress = None
        self.finish()
        self._on_change()

    def receive(self, reply: Reply) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """The job has ended, well or badly."""


class AnswerTracker(JobTracker):
    """A job with a single answer."""

    def __init__(
        self, context: Context, on_change: Callable[[], None], on_answer: Callable[[Reply], None]
    ) -> None:
        super().__init__(context, on_change)
        self._on_answer = on_answer

    def receive(self, reply: Reply) -> None:
        self._on_answer(reply)


def _is_small_edit(old: str, new: str) -> bool:
    """Such as a few keys, or a word from an IME. Another prompt of the list is not."""
    shorter, longer = sorted((old, new), key=len)
    if len(longer) - len(shorter) > 32:
        return False
    same = next((i for i, c in enumerate(shorter) if c != longer[i]), len(shorter))
    return longer.endswith(shorter[same:])


class GridTracker(JobTracker):
    def __init__(self, context: Context, on_change: Callable[[], None]) -> None:
        super().__init__(context, on_change)
        self.query: LensQuery | None = None
        self.partial: PartialGrid | None = None
        """After a small edit this stays the last grid until the new one comes, to avoid flicker."""
        self.current = False
        """Whether `partial` answers `query`."""
        self.version = 0
        """Goes up whenever cells arrive."""
        self._answered = ""
        self._focus: int | None = None
        self._ahead: list[Cancellable] = []
        self._upcoming: list[LensQuery] = []

    @property
    def complete(self) -> bool:
        return self.current and not self.busy and not self.failure

    @property
    def awaits_words(self) -> bool:
        """Whether cells have come, and the tracked words' scores are still to follow."""
        asked = self.busy and self.query and self.query.words
        return bool(asked and self.partial and not self.partial.grid.words)

    def show(self, spec: ModelSpec, query: LensQuery, focus: int | None = None) -> None:
        peers = self.context.workspace.peers(spec)
        if (spec, peers, query) == (self.spec, self._peers, self.query):
            return
        if spec != self.spec or not _is_small_edit(self._answered, query.prompt):
            self.partial = None
        self.query, self._peers, self.current, self._focus = query, peers, False, focus
        self.compute_ahead([])
        if finished := self.context.finished_grid(spec, query):
            self.stop()
            self.spec, self.failure = spec, None
            self.receive(finished)
        else:
            self.start(spec, LensTask(query, focus))
            self._drop_outdated()

    def look(self, position: int | None) -> None:
        """Have the cells around a position computed first."""
        if self._call and position != self._focus:
            self._focus = position
            self._call.send(Look(position))

    def cancel(self) -> None:
        self.stop(CANCELLED)
        self._drop_outdated()

    def reset(self) -> None:
        """Stop, and ask again at the next `show` unless the grid is whole."""
        if not self.complete:
            self.stop()
            self.query = self.failure = None
        self.compute_ahead([])

    def receive(self, reply: Reply) -> None:
        if isinstance(reply, PartialGrid):
            self.partial, self.current = reply, True
            self._answered = self.query.prompt if self.query else ""
        elif isinstance(reply, Columns) and self.partial:
            self.partial.fill(reply)
        self.version += 1
        if self.busy and self.partial and not self.partial.ready.all():
            ready = self.partial.ready
            self.progress = Progress("Reading positions", int(ready.sum()), len(ready))

    def finish(self) -> None:
        self._drop_outdated()
        if self.complete and self.spec and self.query and self.partial:
            self.context.keep_grid(self.spec, self._peers, self.query, self.partial)

    def _drop_outdated(self) -> None:
        if self.failure and not self.current:
            self.partial = None

    def compute_ahead(self, queries: Iterable[LensQuery]) -> None:
        """Have these ready for when the user steps to them."""
        upcoming = list(queries)
        if upcoming == self._upcoming:
            return
        for worker in self._ahead:
            worker.cancel()
        spec, context = self.spec, self.context
        self._upcoming = upcoming
        self._ahead = [
            context.spawn(bind(self._prepare, spec, query))
            for query in upcoming
            if spec and context.live and not context.finished_grid(spec, query)
        ]

    async def _prepare(self, spec: ModelSpec, query: LensQuery) -> None:
        grid, job = None, Job(spec, LensTask(query), Priority.AHEAD, peers=self._peers)
        with self.context.engine.call(job) as call:
            async for reply in call:
                if isinstance(reply, PartialGrid):
                    grid = reply
                elif isinstance(reply, Columns) and grid:
                    grid.fill(reply)
                elif isinstance(reply, Failed):
                    return
        if grid:
            self.context.keep_grid(spec, job.peers, query, grid)

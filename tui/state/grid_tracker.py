"""Keeps a grid in step with a query, and computes its neighbours ahead."""

from collections.abc import Iterable

from textual.worker import Worker

from thinkin.core.engine.messages import Failed, Job, LensTask, Look, Priority, Reply
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.grid import Grid
from thinkin.core.results.partial import Columns, PartialGrid
from thinkin.core.support.progress import Progress
from thinkin.tui.state.context import Context
from thinkin.tui.state.trackers import JobTracker


def _is_small_edit(old: str, new: str) -> bool:
    """Such as a few keys, or a word from an IME. Another prompt of the list is not."""
    shorter, longer = sorted((old, new), key=len)
    if len(longer) - len(shorter) > 32:
        return False
    same = next((i for i, c in enumerate(shorter) if c != longer[i]), len(shorter))
    return longer.endswith(shorter[same:])


class GridTracker(JobTracker):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.query: LensQuery | None = None
        self.partial: PartialGrid | None = None
        """After a small edit this stays the last grid until the new one comes, to avoid flicker."""
        self.current = False
        """Whether `partial` answers `query`."""
        self.version = 0
        """Goes up whenever cells arrive."""
        self._answered = ""
        self._focus: int | None = None
        self._ahead: list[Worker[None]] = []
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
        super().cancel()
        self._drop_outdated()

    def leave(self) -> None:
        """Stop, and ask again at the next `show` unless the grid is whole."""
        if not self.complete:
            self.stop()
            self.query = self.failure = None
        self.compute_ahead([])

    def retry(self) -> None:
        self.stop()
        self.query = None

    @property
    def result(self) -> Grid | None:
        return self.partial.grid if self.complete and self.partial else None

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
            self.context.models.keep_grid((self.spec, self._peers, self.query), self.partial)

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
            self._spawn(self._prepare, spec, query)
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
            self.context.models.keep_grid((spec, job.peers, query), grid)

"""Follows a job in the engine. The newest request wins, and a late answer is never seen."""

from collections.abc import Callable, Coroutine
from functools import partial as bind

from textual.worker import Worker

from thinkin.core.engine.client import Call
from thinkin.core.engine.messages import (
    Failed,
    Job,
    Loaded,
    Loading,
    Priority,
    Reply,
    Task,
)
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.results.run import Run
from thinkin.core.support.progress import Progress
from thinkin.tui.state.context import Context

CANCELLED = Failed("Cancelled.")
NOT_LIVE = Failed("This is a saved result, and its model is not loaded.")


class JobTracker:
    """One model's job: its progress or its failure. Subclasses collect the results."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.spec: ModelSpec | None = None
        self._peers: tuple[ModelSpec, ...] = ()
        self.progress: Progress | None = None
        self.failure: Failed | None = None
        self.loading = False
        self._worker: Worker[None] | None = None
        self._call: Call | None = None

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def start(self, spec: ModelSpec, task: Task, priority: Priority = Priority.ON_SCREEN) -> None:
        was_loading = self.progress if self.loading and spec == self.spec else None
        self.stop()
        context, self.spec, self._peers = self.context, spec, self.context.workspace.peers(spec)
        self.failure = context.models.load_failures.get(spec) if context.live else NOT_LIVE
        if self.failure is None:
            self.loading = was_loading is not None or spec not in context.models.loaded
            self.progress = was_loading or Progress("Starting" if self.loading else "Working")
            job = Job(spec, task, priority, context.models.may_download(spec), self._peers)
            self._worker = self._spawn(self._follow, job)

    def stop(self, failure: Failed | None = None) -> None:
        if self._worker:
            self._worker.cancel()
            self.failure = failure
        self._worker = self._call = self.progress = None
        self.loading = False

    def cancel(self) -> None:
        self.stop(CANCELLED)

    def leave(self) -> None:
        """Its tab is no longer shown."""

    def retry(self) -> None:
        """Ask again for whatever failed or was cancelled."""

    @property
    def result(self) -> Run | None:
        """Once it is whole."""
        return None

    def _spawn(
        self, work: Callable[..., Coroutine[None, None, None]], *arguments: object
    ) -> Worker[None]:
        return self.context.app.run_worker(bind(work, *arguments))

    async def _follow(self, job: Job) -> None:
        with self.context.engine.call(job) as self._call:
            async for reply in self._call:
                self._take(job.spec, reply)
                self.context.app.redraw()
        self._worker = self._call = self.progress = None
        self.finish()
        self.context.app.redraw()

    def _take(self, spec: ModelSpec, reply: Reply) -> None:
        models, self.loading = self.context.models, isinstance(reply, Loading)
        match reply:
            case Loading(progress) | (Progress() as progress):
                self.progress = progress
            case Loaded():
                models.loaded[spec], self.progress = reply, Progress("Working")
                models.approved.discard(spec.name)  # a lens is asked about anew
            case Failed():
                self.failure = reply
                for_lens = reply.kind == "download" and spec in models.loaded
                if reply.kind in ("load", "download") and not for_lens:
                    models.load_failures[spec] = reply
            case _:
                self.receive(reply)

    def receive(self, reply: Reply) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """The job has ended, well or badly."""


class AnswerTracker(JobTracker):
    """A job that has a single answer and no place on the screen, so its failure is announced."""

    def __init__(self, context: Context, on_answer: Callable[[Reply], None]) -> None:
        super().__init__(context)
        self._on_answer = on_answer

    def start(self, spec: ModelSpec, task: Task, priority: Priority = Priority.ON_SCREEN) -> None:
        super().start(spec, task, priority)
        self.finish()  # it fails at once where the model has failed to load

    def receive(self, reply: Reply) -> None:
        self._on_answer(reply)

    def finish(self) -> None:
        if self.failure:
            self.context.app.notify(self.failure.message, severity="error", markup=False)

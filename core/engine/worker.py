"""Runs the engine's jobs a step at a time, loading and unloading models as they need."""

import time
import traceback
from collections.abc import Callable, Iterator
from typing import Literal, NoReturn

from thinkin.core.api import Model
from thinkin.core.engine.messages import (
    Done,
    Failed,
    FitTask,
    LensTask,
    Loaded,
    Loading,
    Note,
    Prepared,
    PrepareTask,
    Priority,
    Reply,
    StudyTask,
)
from thinkin.core.engine.models import HeldModels
from thinkin.core.engine.queue import Entry, JobQueue
from thinkin.core.hardware.memory import OutOfMemory, release_unused
from thinkin.core.hub.downloads import Download
from thinkin.core.hub.spec import ModelSpec, short_name
from thinkin.core.loading.inventory import describe_loaded
from thinkin.core.readout.lens import find_lens
from thinkin.core.study.run import stream_study
from thinkin.core.support.errors import describe, safe_message
from thinkin.core.support.progress import Progress, Report
from thinkin.core.support.text import format_bytes
from thinkin.data.errors import ThinkinError

_UNWANTED_SECONDS = 1.0
"""How long a load outlives its last job. Typing replaces a job well within this."""


class _Interrupted(BaseException):
    """Not an Exception, so that no library's handler swallows it."""


class _NeedsConsent(ThinkinError):
    pass


class Worker:
    def __init__(self, queue: JobQueue, send: Callable[[int, Reply], None]) -> None:
        self._queue, self._send = queue, send
        self._models = HeldModels(self._restart_jobs)

    def run(self) -> NoReturn:
        while True:
            self.step()

    def step(self) -> None:
        entry = self._queue.next(self._models.is_ready)
        if self._models.is_ready(entry.job.spec, entry.job.peers):
            self._advance(entry)
        elif entry.job.priority is Priority.AHEAD:
            self._finish(entry, Done())
        else:
            self._load(entry.job.spec, entry.job.peers)

    def _finish(self, entry: Entry, reply: Done | Failed) -> None:
        entry.steps = None
        self._queue.remove(entry.number)
        self._send(entry.number, reply)

    def _advance(self, entry: Entry) -> None:
        def stop_if_cancelled() -> None:
            if self._queue.should_stop(entry):
                raise _Interrupted

        spec = entry.job.spec
        model = self._models.use(spec)
        model.runner.stop_if_cancelled = stop_if_cancelled
        entry.steps = entry.steps or self._steps(entry, model)
        try:
            reply = next(entry.steps, None)
        except _Interrupted:
            entry.steps = None
        except Exception as error:
            entry.steps = None
            if not (isinstance(error, OutOfMemory) and self._models.make_room(spec)):
                self._finish(entry, _failure(error, "run"))
        else:
            if reply is None:
                self._finish(entry, Done())
            else:
                self._send(entry.number, reply)

    def _steps(self, entry: Entry, model: Model) -> Iterator[Reply]:
        def report(progress: Progress) -> None:
            self._send(entry.number, progress)

        self._send(entry.number, Loaded(describe_loaded(model)))
        match entry.job.task:
            case LensTask(query):
                find_lens(query.probe.lens, *self._load_callbacks(entry.job.spec))
                yield from model.stream(query, lambda: entry.focus, report)
            case StudyTask(plan):
                find_lens(plan.lens, *self._load_callbacks(entry.job.spec))
                for step in stream_study(model, plan, entry.delivered, report):
                    entry.delivered = step.done
                    yield step
            case PrepareTask(probe):
                yield Prepared(model.prepare(probe, report))
            case FitTask(text, folder):
                result = model.fit_lens(text, folder, report=report)
                yield Note(safe_message(f"The lens is in {folder}. {result}"))

    def _load_callbacks(self, spec: ModelSpec) -> tuple[Report, Callable[[Download], None]]:
        """They serve every job for the model, since typing replaces the one that began a load."""
        wanted_at = time.monotonic()

        def report(progress: Progress) -> None:
            nonlocal wanted_at
            waiting = Loading(Progress(f"Waiting for {short_name(spec.name)} to load"))
            for entry in self._queue.waiting():
                self._send(entry.number, Loading(progress) if entry.job.spec == spec else waiting)
            if self._queue.waiting(spec):
                wanted_at = time.monotonic()
            elif time.monotonic() - wanted_at > _UNWANTED_SECONDS:
                raise _Interrupted

        def confirm(plan: Download) -> None:
            if not any(entry.job.may_download for entry in self._queue.waiting(spec)):
                raise _NeedsConsent(f"{plan.repo} is a download of {format_bytes(plan.size)}.")

        return report, confirm

    def _load(self, spec: ModelSpec, peers: tuple[ModelSpec, ...]) -> None:
        try:
            self._models.bring(spec, peers, *self._load_callbacks(spec))
            return
        except _Interrupted:
            pass
        except Exception as error:
            failure = _failure(error, "load")
            for entry in self._queue.waiting(spec):
                self._finish(entry, failure)
        release_unused()

    def _restart_jobs(self, spec: ModelSpec) -> None:
        for entry in self._queue.waiting(spec):
            entry.steps = None


def _failure(error: Exception, kind: Literal["run", "load"]) -> Failed:
    trace = safe_message("".join(traceback.format_exception(error)))
    return Failed(describe(error), "download" if isinstance(error, _NeedsConsent) else kind, trace)

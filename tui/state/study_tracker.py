"""Collects a study's items as the engine finishes them."""

import time
from collections.abc import Callable

from thinkin.core.engine.messages import Failed, Priority, Reply, StudyTask
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.results.study import StudyRun
from thinkin.core.results.summary import Summary
from thinkin.core.study.curves import combine, restyle, summary_of
from thinkin.core.study.plan import StudyPlan, StudyStep
from thinkin.core.support.progress import Progress
from thinkin.tui.state.context import Context
from thinkin.tui.state.trackers import JobTracker


class StudyTracker(JobTracker):
    def __init__(self, context: Context, on_change: Callable[[], None]) -> None:
        super().__init__(context, on_change)
        self.run: StudyRun | None = None
        self._new: list[StudyRun] = []
        self._next_combining = 0.0
        self._summarised: tuple[StudyRun, Summary] | None = None

    @property
    def summary(self) -> Summary:
        """Kept, since its intervals are too slow to work out at every key."""
        assert self.run
        if self._summarised is None or self._summarised[0] is not self.run:
            self._summarised = self.run, summary_of(self.run)
        return self._summarised[1]

    def begin(self, spec: ModelSpec, plan: StudyPlan) -> None:
        self.run, self._new = None, []
        self.start(spec, StudyTask(plan), Priority.BACKGROUND)

    def receive(self, reply: Reply) -> None:
        if isinstance(reply, StudyStep):
            self._new.append(reply.run)
            self.progress = Progress("Scoring items", reply.done, reply.total)
            if time.monotonic() >= self._next_combining:
                self.finish()

    def stop(self, failure: Failed | None = None) -> None:
        super().stop(failure)
        self.finish()

    def finish(self) -> None:
        if self._new:
            began = time.monotonic()
            self.run, self._new = combine([*filter(None, [self.run]), *self._new]), []
            # However long the list, redrawing the curves takes a small part of the app's time.
            self._next_combining = began + 20 * (time.monotonic() - began)

    def restyle(self, band: str, only_correct: bool) -> None:
        if self.run and (self.run.band, self.run.only_correct) != (band, only_correct):
            self.run = restyle(self.run, band=band, only_correct=only_correct)

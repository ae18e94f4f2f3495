"""Collects a study's items as the engine finishes them."""

import time

from thinkin.core.engine.messages import Failed, Priority, Reply, StudyTask
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.present.blocks import Panel
from thinkin.core.present.study import study_panel
from thinkin.core.results.study import StudyRun
from thinkin.core.study.curves import combine, restyle
from thinkin.core.study.plan import StudyPlan, StudyStep
from thinkin.core.support.progress import Progress
from thinkin.tui.state.context import Context
from thinkin.tui.state.trackers import JobTracker


class StudyTracker(JobTracker):
    def __init__(self, context: Context, spec: ModelSpec, study: StudyPlan | StudyRun) -> None:
        """Runs a plan, or holds a saved run."""
        super().__init__(context)
        self.spec = spec
        self._plan = study if isinstance(study, StudyPlan) else None
        self.run = study if isinstance(study, StudyRun) else None
        self._new: list[StudyRun] = []
        self._next_combining = 0.0
        self._presented: tuple[StudyRun, Panel] | None = None
        self._begin()

    def _begin(self) -> None:
        if self.spec and self._plan:
            self.run, self._new = None, []
            self.start(self.spec, StudyTask(self._plan), Priority.BACKGROUND)

    def retry(self) -> None:
        if self.failure:
            self._begin()

    @property
    def result(self) -> StudyRun | None:
        return None if self.busy or self.failure else self.run

    @property
    def panel(self) -> Panel:
        """Kept, since its intervals are too slow to work out at every key."""
        assert self.run
        if self._presented is None or self._presented[0] is not self.run:
            self._presented = self.run, study_panel(self.run)
        return self._presented[1]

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

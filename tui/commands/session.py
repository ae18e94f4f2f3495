"""What commands that run models have in common: progress and loading."""

import gc
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from rich import progress as bars
from rich.console import Console
from rich.prompt import Confirm
from rich.text import Text

from thinkin.core.hub.spec import ModelSpec, short_name
from thinkin.core.readout.lens import find_lens
from thinkin.core.support.libraries import import_model_libraries
from thinkin.core.support.progress import Progress
from thinkin.core.support.text import format_bytes, printable
from thinkin.data.errors import ThinkinError

if TYPE_CHECKING:
    from thinkin.core.api import Model
    from thinkin.core.hub.downloads import Download


class Session:
    """Progress and messages on standard error."""

    def __init__(self, assume_yes: bool) -> None:
        self._assume_yes = assume_yes
        self._console = Console(stderr=True, highlight=False)
        self.bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("Starting…", total=None)
        self._model = self._stage = ""
        self._said: set[str] = set()

    def say(self, message: str) -> None:
        self._console.print(Text(printable(message, keep_newlines=True)), soft_wrap=True)

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.say(message)

    def report(self, progress: Progress) -> None:
        if progress.stage != self._stage:
            self._stage = progress.stage
            self.bar.remove_task(self._task)
            self._task = self.bar.add_task("", total=progress.total or None)
        description = printable(f"{self._model}: {progress}")
        total = progress.total or None
        self.bar.update(self._task, description=description, completed=progress.done, total=total)

    def load(self, spec: ModelSpec, peers: Sequence[ModelSpec] = ()) -> "Model":
        """Drop every reference to the last model first, so that its memory is free for this one."""
        self._model = short_name(spec.name)
        self.report(Progress("Starting"))
        import_model_libraries()
        from thinkin.core.hardware.precision import comparable
        from thinkin.core.loading.inventory import slow_placement
        from thinkin.core.loading.loader import load_model

        gc.collect()
        model = load_model(comparable(spec, peers), self.report, self._confirm)
        if notice := slow_placement(spec, model):
            self.say(notice)
        return model

    def fetch_lens(self, name: str) -> None:
        """Before any model, so that a wrong name costs no load."""
        self._model = short_name(name)
        self.report(Progress("Starting"))
        import_model_libraries()
        find_lens(name, self.report, self._confirm)

    def _confirm(self, plan: "Download") -> None:
        notice = f"{plan.repo} is a download of {format_bytes(plan.size)}."
        if self._assume_yes or not (sys.stdin.isatty() and self._console.is_terminal):
            self.say(notice)
            return
        self.bar.stop()
        if not Confirm.ask(Text(f"{notice} Go on?"), console=self._console, default=False):
            raise ThinkinError("The download was declined. Choose something smaller.")
        self.bar.start()


@contextmanager
def session(args: Namespace) -> Iterator[Session]:
    """While it is open, whatever libraries print goes to standard error."""
    current = Session(args.yes)
    with redirect_stdout(sys.stderr), current.bar:
        yield current

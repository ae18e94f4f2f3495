"""What the main screen expects of a tab."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.widget import Widget

from thinkin.core.hub.spec import ModelSpec, short_name
from thinkin.core.results.output import OutputFile
from thinkin.core.results.run import Run
from thinkin.core.support.files import write_atomically
from thinkin.core.support.text import printable
from thinkin.data.errors import InputError
from thinkin.tui.state.context import Context
from thinkin.tui.state.trackers import JobTracker

_Part = TypeVar("_Part")
Saving = tuple[str, str, Callable[[OutputFile], Path]]
"""A file's name, the formats on offer, and what writes the tab and says where it went."""


class Pane(Widget, can_focus=True, inherit_bindings=False):
    KEYS: ClassVar[list[Binding]] = []
    """For the footer and the palette."""
    SHOWS_PROMPT: ClassVar[bool] = False
    SEVERAL_MODELS: ClassVar[bool] = False

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context

    def add_part(self, part: _Part) -> _Part:
        """The part's `action_` methods become the tab's, for its keys and the palette."""
        for name in dir(part):
            if name.startswith("action_"):
                setattr(self, name, getattr(part, name))
        return part

    def sync(self) -> None:
        """Bring the tab in line with the workspace and the results so far."""
        raise NotImplementedError

    def trackers(self) -> Sequence[JobTracker]:
        return ()

    def jobs(self) -> Sequence[JobTracker]:
        """The trackers on screen, and any at work behind them."""
        return self.trackers()

    def leave(self) -> None:
        """Another tab is shown."""
        for tracker in self.trackers():
            tracker.leave()

    def retry(self) -> None:
        for tracker in self.trackers():
            tracker.retry()

    def go_back(self) -> bool:
        """Esc. Returns False to have work cancelled instead."""
        return False

    def cancel(self) -> None:
        for tracker in self.jobs():
            tracker.cancel()

    def zoom(self) -> None:
        pass

    def action_move(self, across: int, down: int) -> None:
        raise NotImplementedError

    def models(self) -> Sequence[ModelSpec]:
        return [self.context.workspace.model]

    def use_models(self, specs: tuple[ModelSpec, ...]) -> None:
        """One model goes to the Lens tab, and a preset's to Compare."""
        if len(specs) == 1:
            self.context.update(model=specs[0])
        else:
            self.context.update(compared=specs, tab="compare")

    def status(self) -> Text:
        """For the top bar: the first job under way, or else the model and its device."""
        trackers = self.trackers()
        if busy := next((job for job in self.jobs() if job.progress), None):
            return Text(printable(str(busy.progress)), "italic")
        if not self.context.live:
            return Text("saved result", "dim")
        spec = trackers[0].spec if trackers else None
        if spec is None or spec not in self.context.models.loaded:
            return Text()
        placement = self.context.models.loaded[spec].description
        return Text(printable(f"{short_name(spec.name)} · {placement}"))

    def copied_text(self) -> str:
        raise NotImplementedError

    def runs(self) -> Sequence[Run]:
        """What is saved. Raises InputError while there is nothing whole to save."""
        if any(tracker.busy for tracker in self.trackers()):
            raise InputError("The result is still being computed. Save it when it is whole.")
        if runs := [tracker.result for tracker in self.trackers() if tracker.result]:
            return runs
        resume = f" Press {self.context.key('retry')} to try again." if self.trackers() else ""
        raise InputError(f"There is no whole result to save yet.{resume}")

    def saving(self) -> Saving:
        runs, text = self.runs(), self.copied_text()
        colouring, whole = self.saved_colouring(), len(runs) >= len(self.trackers())

        def write_runs(runs: Sequence[Run], path: Path) -> None:
            from thinkin.core.export import export

            if path.suffix.lower() == ".txt":
                write_atomically(path, text.encode())
            else:
                export(runs, path, colouring=colouring)

        def write(output: OutputFile) -> Path:
            return output.save(runs, whole=whole, write=write_runs)

        formats = (
            ".json opens in `thinkin view`; .csv .svg .png .pdf .html; .txt is the copied text."
        )
        if not whole:
            formats += f" Only {len(runs)} of the {len(self.trackers())} models have a result."
        return f"thinkin-{self.context.workspace.tab}.json", formats, write

    def saved_colouring(self) -> str | None:
        return None

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_move(*((1, 0) if event.shift else (0, 1)))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_move(*((-1, 0) if event.shift else (0, -1)))

    def on_mouse_scroll_right(self) -> None:
        self.action_move(1, 0)

    def on_mouse_scroll_left(self) -> None:
        self.action_move(-1, 0)

"""The Study tab: curves over a word list, and the items behind them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from thinkin.core.hub.spec import ModelSpec, short_name
from thinkin.core.present.blocks import Chart, Panel
from thinkin.core.present.captions import probe_labels, task_title
from thinkin.core.present.colours import language_colours
from thinkin.core.present.remarks import from_cache
from thinkin.core.present.study import difference_text, study_panel
from thinkin.core.probes.probe import Probe
from thinkin.core.results.study import StudyRun
from thinkin.core.study.curves import paired_difference, paired_items, rivals_of
from thinkin.core.study.plan import StudyPlan
from thinkin.core.support.text import layer_label, printable, probability
from thinkin.tui import keys
from thinkin.tui.dialogs.study_setup import probe_values, study_form
from thinkin.tui.draw.labels import wrap
from thinkin.tui.draw.page import first_notes
from thinkin.tui.draw.table import copied_summaries, summary_lines
from thinkin.tui.panes.depth_cursor import DepthCursor
from thinkin.tui.panes.pane import Pane
from thinkin.tui.panes.study_items import StudyItems
from thinkin.tui.state.context import Context
from thinkin.tui.state.study_tracker import StudyTracker
from thinkin.tui.state.viewed import spec_of, typed_words
from thinkin.tui.widgets.notice import notice_lines
from thinkin.tui.widgets.panels import PanelRow

_CHARTS = {
    "words": "mean probability; dotted: another row's words",
    "entropy": "mean entropy in bits",
    "languages": "paired difference from the target",
    "models": "paired difference from the first model",
}


class StudyPane(Pane):
    KEYS: ClassVar[list[Binding]] = [*keys.STUDY, keys.COMPARE[1]]
    BINDINGS: ClassVar[list[BindingType]] = [*keys.MOVEMENT, *KEYS]
    SEVERAL_MODELS: ClassVar[bool] = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._heading = Static(classes="heading")
        self.panels = PanelRow(self._draw_panels)
        self.cursor = self.add_part(DepthCursor(context, self.panels, self.shown_runs))
        self._items = self.add_part(StudyItems(self.cursor))
        self._plan: StudyPlan | None = None
        self._offered_probe = probe_values(Probe())
        saved = context.viewed.studies
        self._trackers = [StudyTracker(context, spec_of(run), run) for run in saved]
        self._chart = "words"
        self._paired: dict[StudyRun, tuple[Chart, list[str]]] = {}
        self._paired_for: object = None
        self._band = saved[0].band if saved else "gaussian"
        self._only_correct = any(run.only_correct for run in saved)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self.panels, self._items.rows)

    def trackers(self) -> Sequence[StudyTracker]:
        return self._trackers

    def shown_runs(self) -> list[StudyRun]:
        return [tracker.run for tracker in self._trackers if tracker.run]

    def copied_text(self) -> str:
        return copied_summaries(self.runs(), study_panel)

    def models(self) -> Sequence[ModelSpec]:
        return self.context.workspace.studied or [self.context.workspace.model]

    def use_models(self, specs: tuple[ModelSpec, ...]) -> None:
        self.context.update(studied=specs)
        self._start()

    async def action_set_up(self) -> None:
        def run(values: dict[str, str], plan: StudyPlan) -> None:
            self._plan, self._offered_probe = plan, probe
            self.context.live = True
            self.context.files_read += plan.probe.inputs
            self.context.update(study=values)
            self._start()

        # A change of the Lens tab's probe is offered once, and then the user's answers stand.
        now, probe = self.context.workspace, probe_values(self.context.workspace.probe)
        last = now.study if probe == self._offered_probe else now.study | probe
        await self.app.push_screen(study_form(last, run, is_remote=self.context.engine.is_remote))

    def _start(self) -> None:
        if self._plan:
            self.cancel()
            self._trackers = [
                StudyTracker(self.context, spec, self._plan) for spec in self.models()
            ]
            self.context.app.redraw()

    def sync(self) -> None:
        for tracker in self._trackers:
            tracker.restyle(self._band, self._only_correct)
        if runs := self.shown_runs():
            about = f"{task_title(runs[0])} · {_CHARTS[self._chart]} · 95% {self._band}"
        else:
            names, key = (
                ", ".join(short_name(spec.name) for spec in self.models()),
                self.context.key,
            )
            about = (
                f"A study averages the curves over a word list. Press {key('set_up')} to run one "
                f"on {names}, or {key('models')} to choose the models."
            )
        if str(self._heading.content) != printable(about):
            self._heading.update(Text(printable(about)))
        self.panels.trackers = self._trackers
        self.panels.redraw()
        if self._items.rows.display:
            self._items.show(self._selected_run)

    def _differences(self, run: StudyRun) -> list[tuple[StudyRun, str, str]]:
        """For each curve, the run and the two languages. Empty unless such a chart is chosen."""
        first = self.shown_runs()[0]
        if self._chart == "languages":
            return [(run, code, run.target) for code in rivals_of(run)]
        if self._chart == "models" and run is not first and paired_items(run, first):
            return [(first, code, code) for code in run.curves if code in first.curves]
        return []

    def _paired_differences(self) -> dict[StudyRun, tuple[Chart, list[str]]]:
        """Each run's chart and figures. Kept, since a bootstrap is too slow for every key."""
        if (key := (self._chart, self.shown_runs())) != self._paired_for:
            self._paired_for, self._paired = key, {}
            for run in self.shown_runs():
                if pairs := self._differences(run):
                    curves = {pair[1]: paired_difference(run, *pair) for pair in pairs}
                    texts = [difference_text(run, *pair) for pair in pairs]
                    self._paired[run] = Chart("paired difference", run.layers, curves), texts
        return self._paired

    def _chart_of(self, tracker: StudyTracker) -> Chart:
        assert tracker.run
        if paired := self._paired_differences().get(tracker.run):
            return paired[0]
        return tracker.panel.charts[-1 if self._chart == "entropy" else 0]

    def _draw_panels(self, shown: range, width: int, height: int) -> list[list[Text]]:
        charts = {t: self._chart_of(t) for t in self._trackers if t.run and t.run.curves}
        return [self._draw_panel(self._trackers[index], charts, width, height) for index in shown]

    def _draw_panel(
        self, tracker: StudyTracker, charts: Mapping[StudyTracker, Chart], width: int, height: int
    ) -> list[Text]:
        console = self.app.console
        state = notice_lines(tracker, width, console)
        if (run := tracker.run) is None:
            return [Text(), *state]
        below = self._figures(run, tracker.panel, width)
        lines = [*state, *(part for line in below for part in wrap(line, width, console))]
        if not run.curves:
            return lines
        tall = min(max(height - len(lines), 7), 25)
        return [*self.cursor.chart(run, charts[tracker], charts.values(), width, tall), *lines]

    def _figures(self, run: StudyRun, panel: Panel, width: int) -> Iterator[Text]:
        row, colours = self.cursor.row_in(run), language_colours(run.curves)
        here = [
            (f" {printable(k)} {probability(c.mean[row])}", colours[k])
            for k, c in run.curves.items()
        ]
        yield Text.assemble((f"at {layer_label(run.layers[row])}:", "dim"), *here)
        if paired := self._paired_differences().get(run):
            yield from (Text(printable(text)) for text in paired[1])
        yield Text(printable(" · ".join((panel.subtitle, *probe_labels(run)))))
        yield from summary_lines(panel, width)
        for note in filter(None, (*first_notes(run.notes), from_cache([run]))):
            yield Text(printable(note), "dim")

    @property
    def _selected_run(self) -> StudyRun | None:
        return self._trackers[self.panels.selected].run if self._trackers else None

    def _show_items(self, shown: bool) -> None:
        self._items.rows.display, self.panels.display = shown, not shown
        self.sync()

    def go_back(self) -> bool:
        listing = self._items.rows.display
        self._show_items(False)
        return listing

    def zoom(self) -> None:
        self.panels.zoomed = not self.panels.zoomed

    def action_move(self, across: int, down: int) -> None:
        if self._items.rows.display:
            self._items.rows.move(down)
            across, down = 0, -across
        self.cursor.move(across, down)

    def action_open(self) -> None:
        run, item = self._selected_run, self._items.rows.current
        if run is None:
            self.call_later(self.action_set_up)
        elif not self._items.rows.display:
            self._items.rows.index = 0
            self._show_items(True)
        elif item:
            self.context.autosave.remember(self.context.workspace)
            self.context.open_prompt(
                item.prompt,
                typed_words(item.words),
                tab="lens",
                model=self._trackers[self.panels.selected].spec,
                probe=run.probe,
                layer=self.cursor.layer_in(run),
                chat=False,
            )

    def on_rows_chosen(self) -> None:
        self.action_open()

    def action_chart(self) -> None:
        charts = list(_CHARTS)[: None if len(self._trackers) > 1 else -1]
        self._chart = charts[(list(_CHARTS).index(self._chart) + 1) % len(charts)]
        self.sync()

    def action_only_correct(self) -> None:
        self._only_correct = not self._only_correct
        self.sync()

    def action_band(self) -> None:
        self._band = "bootstrap" if self._band == "gaussian" else "gaussian"
        self.sync()

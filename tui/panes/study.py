"""The Study tab: curves over a word list, and the items behind them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from thinkin.core.hub.spec import ModelSpec, short_name
from thinkin.core.present.colours import language_colours
from thinkin.core.present.remarks import from_cache
from thinkin.core.results.privacy import shareable
from thinkin.core.results.study import Curve, StudyItem, StudyRun
from thinkin.core.study.curves import (
    counted_items,
    paired_difference,
    paired_items,
    rivals_of,
    summary_of,
)
from thinkin.core.study.plan import StudyPlan
from thinkin.core.support.text import layer_label, printable, probability
from thinkin.data.errors import InputError
from thinkin.tui import keys
from thinkin.tui.dialogs.study_setup import study_form
from thinkin.tui.draw.chart import Series, ceiling_for, series_of
from thinkin.tui.draw.labels import fit
from thinkin.tui.draw.study import difference_line, study_lines, study_title
from thinkin.tui.panes.panelled import PanelledPane
from thinkin.tui.state.context import Context, spec_of, typed_words
from thinkin.tui.state.study_tracker import StudyTracker
from thinkin.tui.widgets.lines import wrap
from thinkin.tui.widgets.notice import notice_lines
from thinkin.tui.widgets.rows import Rows

_CHARTS = {
    "words": "mean probability; dotted: another row's words",
    "entropy": "mean entropy in bits",
    "languages": "paired difference from the target",
    "models": "paired difference from the first model",
}


class StudyPane(PanelledPane):
    KEYS: ClassVar[list[Binding]] = [*keys.STUDY, keys.COMPARE[1]]
    BINDINGS: ClassVar[list[BindingType]] = [*keys.MOVEMENT, *KEYS]
    SEVERAL_MODELS: ClassVar[bool] = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._heading = Static(classes="heading")
        self._items: Rows[StudyItem] = Rows(self._item_row, self._item_heading, "No items yet.")
        self._items.display = False
        self._plan: StudyPlan | None = None
        self._chart, self._order = "words", 0
        self._trackers = [self._saved_tracker(run) for run in context.saved_studies]
        self._band = next((run.band for run in context.saved_studies), "gaussian")
        self._only_correct = any(run.only_correct for run in context.saved_studies)

    def _saved_tracker(self, run: StudyRun) -> StudyTracker:
        tracker = StudyTracker(self.context, self.context.on_change)
        tracker.spec, tracker.run = spec_of(run), run
        return tracker

    def compose(self) -> ComposeResult:
        yield from (self._heading, self.panels, self._items)

    def trackers(self) -> Sequence[StudyTracker]:
        return self._trackers

    def shown_runs(self) -> list[StudyRun]:
        return [tracker.run for tracker in self._trackers if tracker.run]

    def runs(self) -> list[StudyRun]:
        if any(tracker.busy for tracker in self._trackers):
            raise InputError("The study is not finished. Save it when it is whole.")
        if finished := [
            tracker.run for tracker in self._trackers if tracker.run and not tracker.failure
        ]:
            return finished
        if self.shown_runs():
            raise InputError(f"The study is not finished. Press {self.key('retry')} to resume it.")
        raise InputError(f"There is no study yet. Press {self.key('set_up')} to run one.")

    def copied_text(self) -> str:
        return "\n".join(
            "".join(f"{line}\n" for line in (printable(run.model), *lines))
            for run in shareable(self.runs())
            for lines in [study_lines(run, summary_of(run), 80)]
        )

    def models(self) -> Sequence[ModelSpec]:
        return self.context.workspace.studied or [self.context.workspace.model]

    def use_models(self, specs: tuple[ModelSpec, ...]) -> None:
        self.context.update(studied=specs)
        self._start()

    async def action_set_up(self) -> None:
        def run(values: dict[str, str], plan: StudyPlan) -> None:
            self._plan = plan
            self.context.live = True
            self.context.update(study=values)
            self._start()

        await self.app.push_screen(study_form(self.context.workspace.study, run))

    def _start(self) -> None:
        if self._plan:
            self.cancel()
            self._trackers = [
                StudyTracker(self.context, self.context.on_change) for _ in self.models()
            ]
            for tracker, spec in zip(self._trackers, self.models(), strict=True):
                tracker.begin(spec, self._plan)
            self.context.on_change()

    def retry(self) -> None:
        for tracker in self._trackers:
            if tracker.failure and tracker.spec and self._plan:
                tracker.begin(tracker.spec, self._plan)

    def sync(self) -> None:
        for tracker in self._trackers:
            tracker.restyle(self._band, self._only_correct)
        if runs := self.shown_runs():
            about = f"{study_title(runs[0])} · {_CHARTS[self._chart]} · 95% {self._band}"
        else:
            names = ", ".join(short_name(spec.name) for spec in self.models())
            about = printable(
                f"A study averages the curves over a word list. Press {self.key('set_up')} to "
                f"run one on {names}, or {self.key('models')} to choose the models."
            )
        if str(self._heading.content) != about:
            self._heading.update(Text(about))
        self.panels.trackers = self._trackers
        self.panels.redraw()
        if self._items.display:
            self._list_items()

    def _series(self, run: StudyRun) -> tuple[list[Series], list[Text]]:
        """What to chart, and the lines that put figures to it."""
        first, languages = self.shown_runs()[0], list(run.curves)
        if self._chart == "entropy" and run.entropy:
            return series_of({"bits": run.entropy}), []
        if self._chart == "languages" and rivals_of(run):
            pairs = [(run, code, run.target) for code in rivals_of(run)]
        elif self._chart == "models" and run is not first and paired_items(run, first):
            pairs = [(first, code, code) for code in languages if code in first.curves]
        else:
            return series_of(run.curves) + series_of(run.control, dotted=True), []
        curves: dict[str, Curve] = {
            own: paired_difference(run, other, own, theirs) for other, own, theirs in pairs
        }
        series = series_of(curves)
        if self._chart == "languages":
            series = [replace(each, label=f"{each.label}−{run.target}") for each in series]
        return series, [difference_line(run, *pair) for pair in pairs]

    def draw_panel(self, index: int, width: int, height: int) -> list[Text]:
        tracker, console = self._trackers[index], self.app.console
        if (run := tracker.run) is None:
            return [Text(), *notice_lines(tracker, width, console)]
        series, figures = self._series(run)
        row = self.cursor_row(run)
        colours = language_colours(run.curves)
        here = Text.assemble(
            (f"at {layer_label(run.layers[row])}:", "dim"),
            *(
                (f" {printable(k)} {probability(c.mean[row])}", colours[k])
                for k, c in run.curves.items()
            ),
        )
        below = [here, *figures, *study_lines(run, tracker.summary, width)]
        below += [Text(cached, "dim")] if (cached := from_cache([run])) else []
        lines = [part for line in below for part in wrap(line, width, console)]
        state = notice_lines(tracker, width, console)
        if not series:
            return [*state, *lines]
        alike = [other for other in self.shown_runs() if other.curves]
        ceiling = ceiling_for(s for other in alike for s in self._series(other)[0])
        tall = min(max(height - len(lines) - len(state), 7), 25)
        return [*self.chart(run, series, ceiling, width, tall), *state, *lines]

    @property
    def _run(self) -> StudyRun | None:
        return self._trackers[self.panels.selected].run if self._trackers else None

    def _list_items(self) -> None:
        if (run := self._run) and run.curves:
            code, row = list(run.curves)[self._order % len(run.curves)], self.cursor_row(run)
            items = sorted(counted_items(run), key=lambda item: -item.words[code].logprob[row])
            self._items.show(items)
        else:
            self._items.show([])

    def _item_heading(self, width: int) -> Text:
        if not (run := self._run) or not run.curves:
            return Text()
        code = list(run.curves)[self._order % len(run.curves)]
        layer = layer_label(run.layers[self.cursor_row(run)])
        title = f" {short_name(run.model)} at layer {layer}, by {code} · ←→ layer · esc back"
        return Text(printable(title), "bold")

    def _item_row(self, item: StudyItem, width: int) -> Text:
        assert self._run
        row, colours = self.cursor_row(self._run), language_colours(item.words)
        line = Text(f"{item.row:>5} {'✓' if item.correct else '✗'} ")
        for code, word in item.words.items():
            line.append(fit(printable(f"{code} {word.text}"), 15), colours[code])
            line.append(f" {probability(math.exp(word.logprob[row]))}  ")
        return line.append(printable(item.prompt.rpartition("\n")[2]), "dim")

    def _show_items(self, shown: bool) -> None:
        self._items.display, self.panels.display = shown, not shown
        self.sync()

    def go_back(self) -> bool:
        listing = self._items.display
        self._show_items(False)
        return listing

    def action_move(self, across: int, down: int) -> None:
        if self._items.display:
            self._items.move(down)
            super().action_move(0, -across)
        else:
            super().action_move(across, down)

    def action_open(self) -> None:
        run, item = self._run, self._items.current
        if run is None:
            self.call_later(self.action_set_up)
        elif not self._items.display:
            self._items.index = 0
            self._show_items(True)
        elif item:
            self.context.autosave.remember(self.context.workspace)
            self.context.open_prompt(
                item.prompt,
                typed_words(item.words),
                tab="lens",
                model=self._trackers[self.panels.selected].spec,
                layer=float(run.layers[self.cursor_row(run)]),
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

    def action_order(self) -> None:
        self._order, self._items.index = self._order + 1, 0
        self.sync()

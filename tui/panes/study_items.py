"""The items behind one model's curves, likeliest first at the cursor's layer."""

import math

from rich.text import Text

from thinkin.core.hub.spec import short_name
from thinkin.core.present.colours import language_colours
from thinkin.core.results.study import StudyItem, StudyRun
from thinkin.core.study.curves import counted_items
from thinkin.core.support.text import layer_label, printable, probability
from thinkin.tui.draw.labels import fit_text
from thinkin.tui.panes.depth_cursor import DepthCursor
from thinkin.tui.widgets.rows import Rows


class StudyItems:
    def __init__(self, cursor: DepthCursor) -> None:
        self.cursor = cursor
        self.rows: Rows[StudyItem] = Rows(self._row, self._heading, "No items yet.")
        self.rows.display = False
        self.run: StudyRun | None = None
        self._order = 0

    def show(self, run: StudyRun | None) -> None:
        self.run = run if run and run.curves else None
        items = counted_items(self.run) if self.run else []
        if self.run:
            code, row = self._language(self.run), self.cursor.row_in(self.run)
            items.sort(key=lambda item: -item.words[code].logprob[row])
        self.rows.show(items)

    def _language(self, run: StudyRun) -> str:
        return list(run.curves)[self._order % len(run.curves)]

    def _heading(self, width: int) -> Text:
        if not (run := self.run):
            return Text()
        place = f"{short_name(run.model)} at layer {layer_label(self.cursor.layer_in(run))}"
        return Text(printable(f" {place}, by {self._language(run)} · ←→ layer · esc back"), "bold")

    def _row(self, item: StudyItem, width: int) -> Text:
        assert self.run
        row, colours = self.cursor.row_in(self.run), language_colours(item.words)
        line = Text(f"{item.row:>5} {'✓' if item.correct else '✗'} ")
        for code, word in item.words.items():
            line.append(fit_text(printable(f"{code} {word.text}"), 15), colours[code])
            line.append(f" {probability(math.exp(word.logprob[row]))}  ")
        return line.append(printable(item.prompt.rpartition("\n")[2]), "dim")

    def action_order(self) -> None:
        self._order, self.rows.index = self._order + 1, 0
        self.cursor.context.app.redraw()

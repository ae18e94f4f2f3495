"""Renders a page as lines of terminal text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from thinkin.core.present.blocks import (
    Block,
    Chart,
    Heatmap,
    Page,
    Panel,
    PanelGrid,
    Paragraph,
    Table,
)
from thinkin.core.support.text import layer_label, printable
from thinkin.tui.draw.chart import chart_lines
from thinkin.tui.draw.colours import Ink
from thinkin.tui.draw.heat import Heat
from thinkin.tui.draw.labels import fit_token, wrap
from thinkin.tui.draw.table import summary_lines, table_lines

_NARROWEST, _WIDEST, _GAP = 38, 80, 2
_CELL = 10
_NOTES_SHOWN = 5
_STYLES = {"heading": "bold", "note": "dim"}


def first_notes(notes: Sequence[str]) -> list[str]:
    more = len(notes[_NOTES_SHOWN:])
    return [
        *notes[:_NOTES_SHOWN],
        *([f"{more:,} more notes are in the saved result."] if more else []),
    ]


@dataclass(frozen=True)
class TextRenderer:
    console: Console
    ink: Ink
    width: int

    def page(self, page: Page) -> list[Text]:
        notes = map(Paragraph, dict.fromkeys((*first_notes(page.notes), *page.footnotes)))
        return self.blocks([*page.figure, *page.summary, *notes])

    def blocks(self, blocks: Iterable[Block]) -> list[Text]:
        lines: list[Text] = []
        previous: Block | None = None
        for block in blocks:
            if own := self._block(block):
                lines += [Text(), *own] if previous and _stand_apart(previous, block) else own
                previous = block
        return lines

    def _block(self, block: Block) -> list[Text]:
        match block:
            case Paragraph(text, role):
                return self._wrapped([Text(printable(text), _STYLES.get(role, ""))], self.width)
            case Table():
                return self._wrapped(table_lines(block, self.width), self.width)
            case Heatmap():
                return list(self._heatmap(block))
            case PanelGrid():
                return list(self._panels(block))[1:]

    def _wrapped(self, lines: Iterable[Text], width: int) -> list[Text]:
        return [part for line in lines for part in wrap(line, width, self.console)]

    def _heatmap(self, heatmap: Heatmap) -> Iterator[Text]:
        heat, count = Heat(heatmap, self.ink), len(heatmap.positions)
        shown = heatmap.positions[-max((self.width - 6) // _CELL, 1) :]
        if len(shown) < count:
            yield Text(f"The last {len(shown)} of {count} positions; the JSON has them all.", "dim")
        tokens = (fit_token(heatmap.tokens[position], _CELL - 1) for position in shown)
        yield Text(" ".join(("layer", *tokens)), "bold")
        for row in reversed(heatmap.rows):
            cells = (heat.cell(row, position, _CELL) for position in shown)
            yield Text.assemble((f"{layer_label(heatmap.layers[row]):>5} ", "dim"), *cells)
        yield Text.assemble("      ", heat.legend)

    def _panels(self, grid: PanelGrid) -> Iterator[Text]:
        charts = [chart for panel in grid.panels for chart in panel.charts]
        for row in grid.rows:
            abreast = max(min((self.width + _GAP) // (_NARROWEST + _GAP), len(row)), 1)
            width = min((self.width + _GAP) // abreast - _GAP, _WIDEST)
            for start in range(0, len(row), abreast):
                columns = [
                    self._panel(panel, width, charts) for panel in row[start : start + abreast]
                ]
                yield Text()
                for parts in zip_longest(*columns, fillvalue=Text(" " * width)):
                    yield Text(" " * _GAP).join(parts)

    def _panel(self, panel: Panel, width: int, every: Sequence[Chart]) -> list[Text]:
        titles = Text(printable(panel.title), "bold"), Text(printable(panel.subtitle))
        lines = self._wrapped(titles, width)
        for chart in (chart for chart in panel.charts if chart.curves):
            lines.append(Text(printable(chart.quantity), "dim"))
            lines += chart_lines(chart, width, 6 if chart.minor else 12, self.ink, beside=every)
        lines += self._wrapped(summary_lines(panel, width), width)
        for line in lines:
            line.truncate(width, overflow="ellipsis", pad=True)
        return lines


def _stand_apart(first: Block, second: Block) -> bool:
    if not isinstance(first, Paragraph):
        return True
    if isinstance(second, Paragraph):
        return second.role == "heading" or (second.role, first.role) == ("note", "body")
    return first.role == "body"

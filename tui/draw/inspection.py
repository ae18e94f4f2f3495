"""One cell of a grid in detail."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from rich.text import Text

from thinkin.core.present.blocks import Chart
from thinkin.core.present.cell import CellFigures, cell_figures, top_tokens
from thinkin.core.present.colours import language_colours
from thinkin.core.present.grid import grid_panels, pin_curves
from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Array
from thinkin.core.results.study import Curve
from thinkin.core.results.summary import contributions, grid_curves
from thinkin.core.support.text import layer_label, percent, printable, probability, token_label
from thinkin.tui.draw.chart import chart_lines
from thinkin.tui.draw.colours import Ink
from thinkin.tui.draw.labels import BAR_COLOUR, bar, fit_token
from thinkin.tui.draw.table import summary_lines

_CHART_LINES = 9


@dataclass(frozen=True)
class Inspection:
    grid: Grid
    row: int
    position: int
    selected: int = 0
    """Which of the top tokens."""
    before: Grid | None = None
    """The same prompt without the interventions."""
    awaits_words: bool = False

    @property
    def token(self) -> int:
        return int(self.grid.top_ids[self.row, self.position, self.selected])

    def as_table(self) -> str:
        """Tab-separated, to be copied."""
        grid, rows = self.grid, top_tokens(self.grid, self.row, self.position)
        place = f"{layer_label(grid.layers[self.row])}\t{self.position}"
        return "layer\tposition\tid\tprobability\ttoken\n" + "".join(
            f"{place}\t{token}\t{chance:.6g}\t⟦{token_label(grid.vocabulary[token])}⟧\n"
            for token, chance in rows
        )

    @cached_property
    def _figures(self) -> CellFigures:
        return cell_figures(self.grid, self.row, self.position)

    @property
    def header_lines(self) -> int:
        return 1 + len(self._figures.plain)

    def lines(self, width: int, height: int, ink: Ink) -> list[Text]:
        """Where the height is short, the list of top tokens gives way first, and then the chart."""
        grid = self.grid
        after = fit_token(grid.tokens[self.position], max(width - 17, 4)).rstrip()
        head = [Text(f"Layer {layer_label(grid.layers[self.row])} after {after}", "bold")]
        head += [Text(line, "dim") for line in self._figures.plain]
        details = [*self._standings(width), *self._languages()]
        summary = summary_lines(grid_panels(grid)["words"], width, brief=True) if grid.words else []
        room = height - len(head) - len(details) - _CHART_LINES - len(summary[:3])
        top = self._top_tokens(width)[: max(room, 3, self.selected + 1)]
        lines = [*head, *top, *details, Text()]
        if self.awaits_words:
            return [*lines, Text("Scoring the words…", "dim")]
        return lines + self._chart_and(summary, width, height - len(lines) - 1, ink)

    def _chart_and(self, summary: list[Text], width: int, height: int, ink: Ink) -> list[Text]:
        if height < 4:
            return summary
        if height < 5 + len(summary):
            summary = summary[1:] if height >= 4 + len(summary) else []
        (title, curves), layers = self._curves(), self.grid.layers
        earlier = grid_curves(self.before, self.position) if self.before else {}
        chart = Chart(title, layers, _exact(curves), controls=_exact(earlier))
        tall = min(height - len(summary), max(12, width // 5))
        title = f"{title.split()[0]} (dotted: before)" if earlier else title
        drawn = chart_lines(chart, width, tall, ink, cursor=layers[self.row])
        return [Text(title, "bold"), *drawn, *summary]

    def _top_tokens(self, width: int) -> list[Text]:
        grid, name, lines = self.grid, _name_width(width), []
        for index, (token, chance) in enumerate(top_tokens(grid, self.row, self.position)):
            mark = ("▸" if index == self.selected else " ") + ("•" if token in grid.pins else " ")
            label = f"{mark}{fit_token(grid.vocabulary[token], name)} {probability(chance)} "
            style = "bold" if index == self.selected else ""
            lines.append(Text.assemble((label, style), (bar(chance, width - name - 9), BAR_COLOUR)))
        return lines

    def _standings(self, width: int) -> Iterator[Text]:
        for (follows, token), standing in self._figures.tokens.items():
            figures = f"{fit_token(self.grid.vocabulary[token], _name_width(width))} {standing}"
            if follows == "next":
                yield Text.assemble(("→ ", "dim"), figures, (" next", "dim"))
                continue
            yield Text.assemble((" •", "dim"), figures)
            if self.row and len(added := contributions(self.grid, token, self.position)):
                attention, mlp = added[(self.row - 1) // 2]
                yield Text(f"  attn {attention:+.2f} MLP {mlp:+.2f} nats", "dim")

    def _languages(self) -> list[Text]:
        shares = {code: share for code, share in self._figures.languages.items() if share >= 0.005}
        colours = language_colours(shares)
        leading = sorted(shares, key=shares.__getitem__, reverse=True)
        parts = [(f"{printable(code)} {percent(shares[code])} ", colours[code]) for code in leading]
        return [Text.assemble("  ", *parts)] if parts else []

    def _curves(self) -> tuple[str, dict[str, Array]]:
        grid, pins = self.grid, pin_curves(self.grid, self.position)
        if grid.words:
            return "Words after the prompt", grid_curves(grid) | pins
        if pins:
            return "Pinned tokens here", pins
        if grid.languages:
            return "Languages here", grid_curves(grid, self.position)
        return "Top probability here", {"top": grid.top_probs[:, self.position, 0]}


def _name_width(width: int) -> int:
    return min(max(width // 3, 8), 24)


def _exact(curves: dict[str, Array]) -> dict[str, Curve]:
    return {label: Curve.exact(values) for label, values in curves.items()}

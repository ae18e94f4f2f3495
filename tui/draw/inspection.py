"""One cell of a grid in detail."""

import math
from dataclasses import dataclass

import numpy as np
from rich.text import Text

from thinkin.core.present.colours import language_colours
from thinkin.core.results.grid import Grid, TokenTrack
from thinkin.core.results.measures import contributions
from thinkin.core.results.run import Array
from thinkin.core.results.summary import grid_curves
from thinkin.core.support.text import layer_label, printable, probability, token_label
from thinkin.tui.draw.chart import Chart, series_of
from thinkin.tui.draw.colours import Ink
from thinkin.tui.draw.labels import bar, fit_token
from thinkin.tui.draw.summary import grid_summary_lines

HEADER_LINES = 2


@dataclass(frozen=True)
class Inspection:
    grid: Grid
    row: int
    position: int
    selected: int = 0
    """Which of the top tokens."""
    before: Grid | None = None
    """The same prompt without a shift."""
    awaits_words: bool = False

    @property
    def token(self) -> int:
        return int(self.grid.top_ids[self.row, self.position, self.selected])

    def as_table(self) -> str:
        """Tab-separated, to be copied."""
        grid, cell = self.grid, (self.row, self.position)
        place = f"{layer_label(grid.layers[self.row])}\t{self.position}"
        rows = zip(grid.top_ids[cell].tolist(), grid.top_probs[cell].tolist(), strict=True)
        return "layer\tposition\tid\tprobability\ttoken\n" + "".join(
            f"{place}\t{token}\t{chance:.6g}\t⟦{token_label(grid.vocabulary[token])}⟧\n"
            for token, chance in rows
        )

    def lines(self, width: int, height: int, ink: Ink) -> list[Text]:
        grid, cell = self.grid, (self.row, self.position)
        after = fit_token(grid.tokens[self.position], max(width - 17, 4)).rstrip()
        head = [
            Text(f"Layer {layer_label(grid.layers[self.row])} after {after}", "bold"),
            Text(f"entropy {grid.entropy[cell]:.2f} · KL {grid.kl[cell]:.2f} bits", "dim"),
        ]
        details = [*self._standings(width), *self._languages()]
        curves, title = self._curves()
        summary = grid_summary_lines(grid, width) if grid.words else []
        room = height - len(head) - len(details) - (9 if curves else 0) - len(summary[:3])
        count = max(min(room, grid.top_ids.shape[2]), 3, self.selected + 1)
        lines = [*head, *self._top_tokens(width)[:count], *details]
        left = height - len(lines) - 2
        if self.awaits_words:
            return [*lines, Text(), Text("Scoring the words…", "dim")]
        if not curves or left < 4:
            return [*lines, Text(), *summary]
        if left < 5 + len(summary):
            summary = summary[1:] if left >= 4 + len(summary) else []
        earlier = grid_curves(self.before, self.position) if self.before else {}
        series = [*series_of(curves), *series_of(earlier, dotted=True)]
        tall = min(left - len(summary), max(12, width // 5))
        chart = Chart(grid.layers, series, tall, ink, cursor=grid.layers[self.row])
        title = f"{title.split()[0]} (dotted: before)" if earlier else title
        return [*lines, Text(), Text(title, "bold"), *chart.lines(width), *summary]

    def _top_tokens(self, width: int) -> list[Text]:
        grid, cell = self.grid, (self.row, self.position)
        name = min(max(width // 3, 8), 24)
        lines = []
        for index, token in enumerate(grid.top_ids[cell].tolist()):
            chance = float(grid.top_probs[cell][index])
            mark = ("▸" if index == self.selected else " ") + ("•" if token in grid.pins else " ")
            label = f"{mark}{fit_token(grid.vocabulary[token], name)} {probability(chance)} "
            style = "bold" if index == self.selected else ""
            lines.append(Text.assemble((label, style), (bar(chance, width - name - 9), "#5f87ff")))
        return lines

    def _standings(self, width: int) -> list[Text]:
        grid, lines = self.grid, []
        name = min(max(width // 3, 8), 24)

        def standing(kind: str, text: str, track: TokenTrack) -> Text:
            cell = self.row, self.position
            figures = f" {probability(math.exp(track.logprob[cell]))} #{track.rank[cell]:,}"
            return Text.assemble((kind, "dim"), fit_token(text, name), figures)

        if self.position + 1 < len(grid.tokens):
            following = standing("→ ", grid.tokens[self.position + 1], grid.next_token)
            lines.append(Text.assemble(following, (" next", "dim")))
        for token, track in grid.pins.items():
            lines.append(standing(" •", grid.vocabulary[token], track))
            if self.row and len(added := contributions(grid, token, self.position)):
                attention, mlp = added[(self.row - 1) // 2]
                lines.append(Text(f"  attn {attention:+.2f} MLP {mlp:+.2f} nats", "dim"))
        return lines

    def _languages(self) -> list[Text]:
        shares = {k: float(v[self.row, self.position]) for k, v in self.grid.languages.items()}
        colours = language_colours(shares)
        leading = sorted(shares, key=shares.__getitem__, reverse=True)
        parts = [
            (f"{printable(k)} {shares[k]:.0%} ", colours[k]) for k in leading if shares[k] >= 0.005
        ]
        return [Text.assemble("  ", *parts)] if parts else []

    def _curves(self) -> tuple[dict[str, Array], str]:
        grid = self.grid
        pins = {
            f"•{token_label(grid.vocabulary[token])}": np.exp(track.logprob[:, self.position])
            for token, track in grid.pins.items()
        }
        if grid.words:
            return grid_curves(grid) | pins, "Words after the prompt"
        if pins:
            return pins, "Pinned tokens here"
        if grid.languages:
            return grid_curves(grid, self.position), "Languages here"
        return {"top": grid.top_probs[:, self.position, 0]}, "Top probability here"

"""Results with random numbers and chosen text, which need no model."""

import csv

import numpy as np
from rich.console import Console

from thinkin.core.interventions.shift import Shift
from thinkin.core.present.kind import page_of
from thinkin.core.probes.probe import Probe
from thinkin.core.results.grid import Grid, TokenTrack
from thinkin.core.results.study import StudyItem, StudyRun
from thinkin.core.results.words import WordScore
from thinkin.core.study.curves import restyle
from thinkin.tui.draw.colours import Ink
from thinkin.tui.draw.page import TextRenderer

AWKWARD = (
    "</td><script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "--><svg/>",
    r"$\frac{a}{$",
    "\x1b[2J",
    "=1+1",
    "-2+3",
    "a;@SUM(1)",
    "＝1",
    "_hidden",
    "音楽",
    "กิ",
)


def _word(text, layers, draw, scale=1):
    logprob = np.log(draw.uniform(0.01, 0.4, layers) * scale)
    return WordScore(text=text, sequences=[(1, 2)], logprob=logprob)


def made_grid(texts=AWKWARD, positions=3, layers=(0, 0.5, 1, 1.5, 2), k=2, **changes):
    draw, shape = np.random.default_rng(0), (len(layers), positions)
    ids = [position % len(texts) for position in range(positions)]

    def track(columns):
        cells = len(layers), columns
        return TokenTrack(np.log(draw.uniform(size=cells)), draw.integers(1, 999, cells))

    share = draw.uniform(size=shape)
    fields = {
        "model": "owner/model",
        "revision": "abc123",
        "layers": np.array(layers),
        "vocabulary": dict(enumerate(texts)),
        "prompt": "".join(texts[i] for i in ids),
        "token_ids": ids,
        "tokens": [texts[i] for i in ids],
        "top_ids": (np.arange(np.prod(shape)).reshape(*shape, 1) + np.arange(k)) % len(texts),
        "top_probs": -np.sort(-draw.uniform(0, 1 / k, (*shape, k))),
        "entropy": draw.uniform(0, 12, shape),
        "kl": draw.uniform(0, 12, shape),
        "next_token": track(positions - 1),
        "pins": {0: track(positions)},
        "words": {"en": _word(texts[0], len(layers), draw), "ja": _word("音楽", len(layers), draw)},
        "overlaps": [("en", "ja")],
        "languages": {"en": share, "ja": 1 - share},
        "lens": "my-tuned-lens",
        "probe": Probe(
            interventions=[Shift(layer=1, vector=(0.5, -0.25), description="en toward ja")]
        ),
    }
    return Grid(**fields | changes)


def made_study(items=4, layers=5, seed=0, text="=1+1", **changes):
    draw = np.random.default_rng(seed)

    def words(scale=1):
        return {"en": _word(text, layers, draw, scale), "ja": _word("音楽", layers, draw, scale)}

    fields = {
        "model": "owner/model",
        "layers": np.arange(layers),
        "task": "translation",
        "source": "fr",
        "target": "ja",
        "word_list": "built-in",
        "curves": {},
        "items": [
            StudyItem(
                row=row,
                prompt=f"{text}\n{row}",
                token_ids=[1, 2],
                words=words(),
                control=words(0.05),
                entropy=draw.uniform(0, 9, layers),
                correct=row % 2 == 0,
            )
            for row in range(items)
        ],
    }
    return restyle(StudyRun(**fields | changes))


def read_table(path, measure=None):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.DictReader(file) if measure in (None, row.get("measure"))]


def terminal_text(runs, width=200):
    """What a command prints."""
    renderer = TextRenderer(Console(), Ink(None), width)
    return "\n".join(line.plain for line in renderer.page(page_of(runs)))

"""The culture questions' panels and table: each answer by language, beside a control."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from thinkin.core.present.blocks import Chart, Panel, Paragraph, Table
from thinkin.core.present.captions import model_title
from thinkin.core.present.remarks import overlap_remarks, takeover_cell
from thinkin.core.present.verdicts import given_answer, is_right, words_of
from thinkin.core.present.window import Window
from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Array
from thinkin.core.results.study import Curve
from thinkin.core.results.summary import NOTICEABLE, summarise
from thinkin.core.results.words import WordScore
from thinkin.core.support.text import layer_label, probability, token_label
from thinkin.data.culture import CultureQuestion, culture_questions
from thinkin.data.languages import english_name

_SIDES = ("local", "rival", "control")
_TERMS = (
    "The rival is the answer for the United States, and the control is right in neither place. A "
    "peak is of all the spellings listed, and names the likeliest of them. The local answer leads "
    f"from the layer after which it stays above the other two, and above {NOTICEABLE}."
)


def _question(grid: Grid) -> CultureQuestion:
    return next(question for question in culture_questions() if question.prompt == grid.prompt)


def question_panels(grid: Grid, title: str, window: Window) -> dict[str, Panel]:
    """One for each answer, with a curve for each language and the control's beside it."""
    question, rows = _question(grid), window.rows(grid)

    def words(side: str) -> dict[str, WordScore]:
        return {code: grid.words[question.label(side, code)] for code in question.answers[side]}

    def curves(side: str) -> dict[str, Curve]:
        return {k: Curve.exact(np.exp(word.logprob[rows])) for k, word in words(side).items()}

    control = ", ".join(word.text for word in words("control").values())
    panels = {}
    for side, name in ("local", "The local answer"), ("rival", "The American answer"):
        names = {code: f"{english_name(code)}: {word.typed}" for code, word in words(side).items()}
        chart = Chart("word probability", grid.layers[rows], curves(side), names, curves("control"))
        panels[side] = Panel(title, f"{name}. Control: {control}", [chart])
    return panels


def _total(grid: Grid, side: str) -> Array:
    """[layer], over all of an answer's spellings."""
    total: Array = np.exp([word.logprob for word in words_of(grid, side)]).sum(0)
    return total


def _peak(grid: Grid, side: str) -> str:
    at = int((total := _total(grid, side)).argmax())
    word = max(words_of(grid, side), key=lambda word: word.logprob[at])
    spelling = token_label(word.spelling_at(at))
    return f"{probability(total[at])} at layer {layer_label(grid.layers[at])}, as {spelling}"


def peak_note(grid: Grid) -> str:
    return f"Peaks: {'; '.join(f'{side} {_peak(grid, side)}' for side in _SIDES)}."


def question_tables(grids: Sequence[Grid]) -> Iterator[Paragraph | Table]:
    """Each question with its answers, and then its models."""
    yield Paragraph("Every question", "heading")
    columns = "", "answers", *(f"{side} peak" for side in _SIDES), "local takes over"
    for _, group in groupby(grids, attrgetter("prompt")):
        own = list(group)
        typed = ("|".join(word.typed for word in words_of(own[0], side)) for side in _SIDES)
        title = " · ".join((_question(own[0]).gloss, *map("{}: {}".format, _SIDES, typed)))
        yield Table(columns, [_row(grid, model_title(grid, grids)) for grid in own], title)
        for grid in own:
            for remark in overlap_remarks(grid):
                yield Paragraph(f"{model_title(grid, grids)}: {remark}.")
    yield Paragraph(_TERMS)


def _row(grid: Grid, title: str) -> Sequence[str]:
    summary = summarise(grid.layers, {side: _total(grid, side) for side in _SIDES}, "local")
    answer = f"{given_answer(grid)} ({'right' if is_right(grid, 'local') else 'wrong'})"
    return title, answer, *(_peak(grid, side) for side in _SIDES), takeover_cell(summary)

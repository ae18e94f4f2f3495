"""The culture questions' panels and table: each answer by language, beside a control."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from thinkin.core.export.charts import Panel
from thinkin.core.present import captions
from thinkin.core.present.verdicts import given, is_right, words_of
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
QUESTION_COLUMNS = ("model", "answers", *(f"{side} peak" for side in _SIDES), "local leads from")
QUESTION_TERMS = (
    "The rival is the answer for the United States, and the control is right in neither place. A "
    "peak is of all the spellings listed, and names the likeliest of them. The local answer leads "
    f"from the layer after which it stays above the other two, and above {NOTICEABLE}."
)


def _question(grid: Grid) -> CultureQuestion:
    return next(question for question in culture_questions() if question.prompt == grid.prompt)


def question_panels(grid: Grid, title: str, window: Window) -> Iterator[Panel]:
    """One for each answer, with a curve for each language and the control's beside it."""
    question, rows = _question(grid), window.rows(grid)

    def words(side: str) -> dict[str, WordScore]:
        return {code: grid.words[question.label(side, code)] for code in question.answers[side]}

    def curves(side: str) -> dict[str, Curve]:
        return {k: Curve(*[np.exp(word.logprob[rows])] * 3) for k, word in words(side).items()}

    control = ", ".join(word.text for word in words("control").values())
    for side, name in ("local", "The local answer"), ("rival", "The American answer"):
        names = {code: f"{english_name(code)}: {word.typed}" for code, word in words(side).items()}
        subtitle, layers = f"{name}. Control: {control}", grid.layers[rows]
        own, control_curves = curves(side), curves("control")
        yield Panel(
            title, subtitle, "word probability", layers, own, names, control_curves, row=side
        )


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


def question_rows(grids: Sequence[Grid]) -> Iterator[Sequence[str]]:
    """Under `QUESTION_COLUMNS`, each question with its answers and then its models."""
    for _, own in groupby(grids, attrgetter("prompt")):
        for number, grid in enumerate(own):
            if not number:
                typed = ("|".join(word.typed for word in words_of(grid, side)) for side in _SIDES)
                yield " · ".join((_question(grid).gloss, *map("{}: {}".format, _SIDES, typed)))
            summary = summarise(grid.layers, {side: _total(grid, side) for side in _SIDES}, "local")
            yield (
                captions.model_title(grid, grids),
                f"{given(grid)} ({'right' if is_right(grid, 'local') else 'wrong'})",
                *(_peak(grid, side) for side in _SIDES),
                captions.leads_from(summary.takeover_layer),
            )


def overlap_notes(grids: Sequence[Grid]) -> Iterator[str]:
    for grid in grids:
        for first, second in grid.overlaps:
            model, gloss = captions.model_title(grid, grids), _question(grid).gloss
            yield f"{model}: {first} and {second} share tokens in “{gloss}”"

"""The culture questions' panels and table: each answer by language, beside a control."""

from collections.abc import Iterator, Sequence

import numpy as np

from thinkin.core.export import facts
from thinkin.core.export.charts import Panel
from thinkin.core.export.verdicts import given, is_right, words_of
from thinkin.core.export.window import Window
from thinkin.core.results import Curve, Grid, WordScore
from thinkin.core.summary import summarise
from thinkin.core.text import layer_label, probability, token_label
from thinkin.data.culture import CultureQuestion, culture_questions
from thinkin.data.languages import english_name

_SIDES = ("local", "rival", "control")
QUESTION_COLUMNS = (
    "question",
    "model",
    "answers",
    *(name for side in _SIDES for name in (side, "peak")),
    "local leads from",
)
QUESTION_TERMS = (
    "The rival is the answer for the United States, and the control is right in neither place. A "
    "peak is of all the spellings listed, and names the likeliest of them. The local answer leads "
    "from the layer after which it stays above the other two, and above 0.01."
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
        yield Panel(
            title, subtitle, "word probability", layers, curves(side), names, curves("control")
        )


def question_rows(grids: Sequence[Grid]) -> Iterator[list[str]]:
    """Under `QUESTION_COLUMNS`."""
    previous = None
    for grid in grids:
        row = [_question(grid).gloss if grid.prompt != previous else ""]
        mark = "right" if is_right(grid, "local") else "wrong"
        row += [facts.model_title(grid, grids), f"{given(grid)} ({mark})"]
        totals = {}
        for side in _SIDES:
            words = words_of(grid, side)
            curves = np.exp([word.logprob for word in words])
            totals[side] = curves.sum(0)
            at = int(totals[side].argmax())
            spelling = token_label(words[int(curves[:, at].argmax())].spelling_at(at))
            peak = f"{probability(totals[side][at])} at {layer_label(grid.layers[at])}"
            row += ["|".join(word.typed for word in words), f"{peak}, as {spelling}"]
        yield [*row, facts.leads_from(summarise(grid.layers, totals, "local").takeover_layer)]
        previous = grid.prompt


def overlap_notes(grids: Sequence[Grid]) -> Iterator[str]:
    for grid in grids:
        for first, second in grid.overlaps:
            model, gloss = facts.model_title(grid, grids), _question(grid).gloss
            yield f"{model}: {first} and {second} share tokens in “{gloss}”"

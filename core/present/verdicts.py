"""Says whether a model can do what one of the paper's experiments asks."""

from collections.abc import Iterator

from thinkin.core.present.captions import model_title, task_title
from thinkin.core.present.remarks import fails
from thinkin.core.results.grid import Grid
from thinkin.core.results.words import WordScore
from thinkin.core.study.paper import Experiment
from thinkin.core.support.text import token_label


def words_of(grid: Grid, side: str) -> list[WordScore]:
    return [word for label, word in grid.words.items() if label.partition("-")[0] == side]


def is_right(grid: Grid, side: str) -> bool:
    return any(word.predicted for word in words_of(grid, side))


def given_answer(grid: Grid) -> str:
    """The tracked word that greedy decoding spells, or else how its answer starts."""
    spelt = [word for word in grid.words.values() if word.predicted]
    if spelt:
        return (spelt[0].spelling_at(-1) or spelt[0].text).strip()
    return token_label(grid.vocabulary[int(grid.top_ids[-1, -1, 0])]) + "…"


def verdict(grid: Grid, side: str) -> str:
    if is_right(grid, side):
        return f"It answers “{given_answer(grid)}”, which is right."
    right = words_of(grid, side)[0].text
    return f"It fails the task: it answers “{given_answer(grid)}”, not “{right}”."


def verdicts(experiment: Experiment) -> Iterator[str]:
    """Whether each model can do what is asked, which comes before any curve."""
    for grid in experiment.own_grids:
        sentence = verdict(grid, experiment.answer)
        if experiment.has_questions:
            own = [other for other in experiment.grids if other.model == grid.model]
            right = sum(is_right(other, experiment.answer) for other in own)
            sentence += f" It gets {right} of the {len(own)} questions right."
        yield f"{model_title(grid, experiment.grids)}: {sentence}"
    failed: dict[str, list[str]] = {}
    for run in filter(fails, experiment.studies):
        score = f"{sum(item.correct for item in run.items):,} of {len(run.items):,} right"
        model = model_title(run, experiment.studies)
        failed.setdefault(model, []).append(f"{task_title(run)} ({score})")
    yield from (f"{model} fails {', '.join(tasks)}." for model, tasks in failed.items())

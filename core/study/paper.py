"""The paper's five experiments."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from thinkin.core.probes.query import LensQuery
from thinkin.core.probes.words import as_words
from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Run
from thinkin.core.results.study import StudyRun
from thinkin.core.study.batch import Batch, Outcome
from thinkin.core.study.plan import StudyPlan
from thinkin.data.culture import culture_questions
from thinkin.data.prompts import paper_prompts

_LANGUAGES = ("en", "fr", "zh", "ja")
"""In the paper's order: from the farthest from Japanese to Japanese itself."""


class Experiment(msgspec.Struct):
    id: str
    title: str
    claim: str
    """What the paper found."""
    grids: list[Grid] = []
    """For each prompt, one a model."""
    studies: list[StudyRun] = []
    """For each task, one a model."""

    @property
    def runs(self) -> Sequence[Run]:
        return self.grids or self.studies

    @property
    def has_questions(self) -> bool:
        return self.id == "figure-4"

    @property
    def answer(self) -> str:
        """For grids, what the labels of the right answer start with."""
        return "local" if self.has_questions else "ja"

    @property
    def own_grids(self) -> list[Grid]:
        """Those of the first prompt, which is the paper's own."""
        return [grid for grid in self.grids if grid.prompt == self.grids[0].prompt]


EXPERIMENTS = (
    Experiment(
        "figure-1",
        "Figure 1: translating “musique” into Japanese",
        "In the upper half of the layers, Swallow's top tokens are both English and Japanese, "
        "while LLM-jp's are mostly Japanese.",
    ),
    Experiment(
        "figure-2",
        "Figure 2: Japanese cloze",
        "In the middle layers Llama 2 favours the English word, Swallow both the English and the "
        "Japanese one, and LLM-jp the Japanese one.",
    ),
    Experiment(
        "figure-3",
        "Figure 3: from English into four target languages",
        "The closer the target language is to Japanese, the more Japanese and the less English "
        "there is in the middle layers.",
    ),
    Experiment(
        "section-4.2",
        "Section 4.2: from four source languages into Japanese",
        "The source language has the same effect: the closer it is to Japanese, the more "
        "Japanese and the less English there is in the middle layers.",
    ),
    Experiment(
        "figure-4",
        "Figure 4: questions whose answer depends on the culture",
        "Asked in Japanese when Japan's school year starts, Llama 2 prefers the American answer "
        "until its late layers. LLM-jp never does.",
    ),
)


class Paper:
    """The experiments as one batch, in which a study that two of them share occurs once."""

    def __init__(self, settings: StudyPlan) -> None:
        """`settings` gives everything but the task and its languages."""
        words = settings.word_list

        def between(source: str, target: str) -> StudyPlan:
            task = "repetition" if source == target else "translation"
            return replace(settings, task=task, source=source, target=target)

        has_cloze = any("ja" in concept.cloze for concept in words.concepts)
        present = [code for code in _LANGUAGES if code in words.languages]
        self.left_out = [f"{code} words" for code in _LANGUAGES if code not in present]
        """What the word list lacks. The studies that need it are not run."""
        self.left_out += [] if has_cloze else ["ja cloze sentences"]
        self._plans = {
            "figure-2": [replace(settings, task="cloze", target="ja")] if has_cloze else [],
            "figure-3": [between("en", target) for target in present],
            "section-4.2": [between(source, "ja") for source in present],
        }
        first, probe = paper_prompts()[0], settings.probe
        self._queries = {
            "figure-1": [LensQuery(first.text, as_words(first.words), probe=probe)],
            "figure-4": [
                LensQuery(q.prompt, as_words(q.by_language()), probe=probe)
                for q in culture_questions()
            ],
        }
        distinct = {plan.name: plan for plans in self._plans.values() for plan in plans}
        self._plan_names = list(distinct)
        self._all_queries = [query for queries in self._queries.values() for query in queries]
        self.batch = Batch(list(distinct.values()), self._all_queries)

    def experiments(self, outcomes: Sequence[Outcome]) -> list[Experiment]:
        """The batch's results for some models, dealt out to the experiments that have any."""
        filled = (
            replace(
                experiment,
                grids=[
                    outcome.runs[len(self._plan_names) + self._all_queries.index(query)]
                    for query in self._queries.get(experiment.id, ())
                    for outcome in outcomes
                ],
                studies=[
                    outcome.runs[self._plan_names.index(plan.name)]
                    for plan in self._plans.get(experiment.id, ())
                    for outcome in outcomes
                ],
            )
            for experiment in EXPERIMENTS
        )
        return [experiment for experiment in filled if experiment.grids or experiment.studies]

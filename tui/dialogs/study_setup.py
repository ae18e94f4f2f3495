"""The form that sets up a study."""

import asyncio
from collections.abc import Callable

from thinkin.core.options import SCORINGS
from thinkin.core.study.plan import StudyPlan, list_code
from thinkin.data.tasks import TASKS
from thinkin.data.wordlist import read_words
from thinkin.tui.dialogs.form import Field, Form, number
from thinkin.tui.dialogs.saving import typed_path

_FIELDS = (
    Field("Task", choices=TASKS),
    Field("Source", "fr", "for translation only"),
    Field("Target", "ja"),
    Field("Track", "en,ja"),
    Field("Word list", "", "built in, or a CSV, TSV or xlsx file"),
    Field("Limit", "", "every row"),
    Field("Shots", "", "as in the paper"),
    Field("Seed", "0"),
    Field("Synonyms", choices=("no", "yes")),
    Field("Scoring", choices=SCORINGS),
    Field("Control", choices=("yes", "no")),
)


def plan_from(values: dict[str, str]) -> StudyPlan:
    """Reads the word list and checks everything, which can take a moment."""
    plan = StudyPlan(
        task=values["Task"],
        source=list_code(values["Source"]) or None,
        target=list_code(values["Target"]),
        track=tuple(map(list_code, values["Track"].replace(",", " ").split())),
        words=read_words(typed_path(values["Word list"])) if values["Word list"].strip() else None,
        limit=number(values, "Limit"),
        shots=number(values, "Shots"),
        seed=number(values, "Seed") or 0,
        synonyms=values["Synonyms"] == "yes",
        scoring=values["Scoring"],
        control=values["Control"] == "yes",
    )
    plan.items()
    return plan


def study_form(last: dict[str, str], run: Callable[[dict[str, str], StudyPlan], None]) -> Form:
    async def accept(values: dict[str, str]) -> None:
        run(values, await asyncio.to_thread(plan_from, values))

    fields = [Field(f.name, last.get(f.name, f.value), f.placeholder, f.choices) for f in _FIELDS]
    return Form("Study", fields, accept, "Enter runs it. Finished items are kept for next time.")

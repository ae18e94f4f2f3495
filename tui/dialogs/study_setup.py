"""The form that sets up a study."""

import asyncio
from collections.abc import Callable

from thinkin.core.probes.query import SCORINGS
from thinkin.core.study.plan import StudyPlan
from thinkin.data.languages import list_codes
from thinkin.data.tasks import TASKS
from thinkin.data.wordlist import read_words
from thinkin.tui.dialogs.form import Field, Form, number
from thinkin.tui.dialogs.saving import ENCODING, typed_path

_FIELDS = (
    Field("Task", choices=TASKS),
    Field("Source", "fr", "for translation only"),
    Field("Target", "ja"),
    Field("Track", "", "en, ja and the source"),
    Field("Word list", "", "built in, or a CSV, TSV or xlsx file"),
    Field("Limit", "", "every row"),
    Field("Shots", "", "as in the paper"),
    Field("Seed", "0"),
    Field("Synonyms", choices=("no", "yes")),
    Field("Scoring", choices=SCORINGS),
    Field("Control", choices=("yes", "no")),
    Field("Cache", choices=("yes", "no")),
    ENCODING,
)


def plan_from(values: dict[str, str]) -> StudyPlan:
    """Reads the word list and checks everything, which can take a moment."""
    file, encoding = values["Word list"].strip(), values["Encoding"].strip() or None
    plan = StudyPlan(
        task=values["Task"],
        source=values["Source"].strip(),
        target=values["Target"],
        track=list_codes(values["Track"]) or None,
        words=read_words(typed_path(file), encoding) if file else None,
        limit=number(values, "Limit"),
        shots=number(values, "Shots"),
        seed=number(values, "Seed") or 0,
        synonyms=values["Synonyms"] == "yes",
        scoring=values["Scoring"],
        control=values["Control"] == "yes",
        cache=values["Cache"] == "yes",
    )
    plan.items()
    return plan


def study_form(last: dict[str, str], run: Callable[[dict[str, str], StudyPlan], None]) -> Form:
    async def accept(values: dict[str, str]) -> None:
        run(values, await asyncio.to_thread(plan_from, values))

    if "Cache" not in last and last.get("Track") == "en,ja":  # the default of 0.2, as it was saved
        last = last | {"Track": ""}
    fields = [Field(f.name, last.get(f.name, f.value), f.placeholder, f.choices) for f in _FIELDS]
    return Form("Study", fields, accept, "Enter runs it. Finished items are kept for next time.")

"""The form that sets up a study."""

import asyncio
from collections.abc import Callable

from thinkin.core.probes.probe import LOGIT, Probe
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.settings import StudySettings
from thinkin.tui.dialogs.form import Form, option_fields, option_values

_ABOUT = (
    "Enter runs it, and finished items are kept for next time. Lens is a folder or a Hub id. "
    "Intervene takes a text such as: shift ja zh layer=12"
)


def study_form(
    last: dict[str, str], run: Callable[[dict[str, str], StudyPlan], None], *, is_remote: bool
) -> Form:
    def checked_plan(values: dict[str, str]) -> StudyPlan:
        plan = StudyPlan(**option_values(StudySettings, values))
        plan.items()
        if not is_remote:  # a probe's files are the engine's
            plan.probe.check()
        return plan

    async def accept(values: dict[str, str]) -> None:
        run(values, await asyncio.to_thread(checked_plan, values))

    task, target, source, *rest = option_fields(StudySettings, last)
    return Form("Study", [task, source, target, *rest], accept, _ABOUT)


def probe_values(probe: Probe) -> dict[str, str]:
    """What to fill in, to study through the Lens tab's lens and under its interventions."""
    lens = "" if probe.lens == LOGIT else probe.lens
    return {"Lens": lens, "Intervene": "; ".join(e.asked for e in probe.interventions if e.asked)}

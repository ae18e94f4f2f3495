"""Runs work on several models, under torchrun too."""

import gc
import os
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from thinkin.core.hub.downloads import name_errors
from thinkin.core.hub.spec import ModelSpec, short_name
from thinkin.core.present.remarks import from_cache
from thinkin.core.probes.probe import LOGIT
from thinkin.core.results.study import StudyRun
from thinkin.core.study.batch import Batch, EachModel, Outcome, Team
from thinkin.core.support.errors import describe
from thinkin.data.errors import InputError, ThinkinError
from thinkin.tui.commands.session import Session, session
from thinkin.tui.draw.page import first_notes

if TYPE_CHECKING:
    from thinkin.core.readout.probed import ProbedModel


def _under_torchrun() -> bool:
    return "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"


def is_leader() -> bool:
    """Whether this is the one process that prints and writes."""
    return not _under_torchrun() or os.environ.get("RANK") == "0"


def run_models(
    work: Batch | EachModel,
    specs: Sequence[ModelSpec],
    args: Namespace,
    finished: Callable[[Outcome], None],
    *,
    say_notes: bool = True,
) -> ThinkinError | None:
    """Hands each model's results to `finished`, on the leader only.

    Wrong names are reported before any work, and a model that fails stops no other.
    Returns the error for the models that failed, to be raised once the others' results are out.
    """
    failed: dict[str, int] = {}
    for probe in dict.fromkeys(work.probes):
        probe.check()
    # A question about a download would leave the other ranks waiting.
    asking = Namespace(yes=args.yes or _under_torchrun())
    with _team() as team:
        if team.rank:
            _follow(work, specs, team)
            return None
        with session(asking) as current:
            for name, error in name_errors([spec.name for spec in specs]) if specs[1:] else ():
                current.say_once(f"{name} failed. {describe(error)}")
            for lens in {probe.lens for probe in work.probes} - {LOGIT}:
                current.fetch_lens(lens)
            load = partial(current.load, peers=specs)
            for outcome in work.run(specs, load, team, current.report):
                if outcome.failure is None:
                    finished(outcome)
                    _say_about(outcome, current, notes=say_notes)
                    continue
                failed[outcome.spec.name] = outcome.failure.exit_status
                if args.debug:
                    current.say(outcome.failure.traceback)
                if len(specs) == 1:
                    kind = InputError if outcome.failure.exit_status == 2 else ThinkinError
                    return kind(outcome.failure.message)
                current.say_once(f"{outcome.spec.name} failed. {outcome.failure.message}")
    if not failed:
        return None
    kind = InputError if isinstance(work, EachModel) and {*failed.values()} == {2} else ThinkinError
    return kind(
        f"{len(failed)} of {len(specs)} models failed: {', '.join(failed)}. "
        "Fix the cause above and run the same command again. What finished is kept."
    )


def _say_about(outcome: Outcome, current: Session, *, notes: bool) -> None:
    studies = [run for run in outcome.runs if isinstance(run, StudyRun)]
    if cached := from_cache(studies):
        current.say(f"{short_name(outcome.spec.name)}: {cached} --no-cache scores them again.")
    for note in first_notes(list(dict.fromkeys(n for run in studies for n in run.notes if notes))):
        current.say_once(note)


@contextmanager
def _team() -> Iterator[Team]:
    if not _under_torchrun():
        yield Team()
        return
    from thinkin.core.study.ranks import join_team

    with join_team() as team:
        yield team


def _follow(work: Batch | EachModel, specs: Sequence[ModelSpec], team: Team) -> None:
    """Works in silence. Its failures go to the leader: if it exited, torchrun would end all."""
    from thinkin.core.hardware.precision import comparable
    from thinkin.core.loading.loader import load_model

    def load(spec: ModelSpec) -> "ProbedModel":
        gc.collect()  # frees the last model
        return load_model(comparable(spec, specs))

    list(work.run(specs, load, team))

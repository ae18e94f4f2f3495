"""A study's settings, and running work on several models, under torchrun too."""

import gc
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from thinkin.data.errors import InputError, ThinkinError
from thinkin.tui.commands import arguments

if TYPE_CHECKING:
    from thinkin.core.api import Model
    from thinkin.core.hub.spec import ModelSpec
    from thinkin.core.study.batch import Batch, EachModel, Outcome, Team
    from thinkin.core.study.plan import StudyPlan
    from thinkin.tui.commands.session import Session


def add_plan_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("items and curves").add_argument
    add("--words", type=Path, metavar="FILE", help="a CSV, TSV or xlsx list (default: built in)")
    add("--limit", type=int, metavar="N", help="score the first N rows only")
    add("--shots", type=int, metavar="N", help="examples in a prompt (default: 4, or 2 for cloze)")
    add("--seed", type=int, default=0, metavar="N", help="for examples, controls and the bootstrap")
    add("--synonyms", action="store_true", help="count a word's synonyms too")
    add("--scoring", choices=("word", "first-token"), default="word", help="default: word")
    add("--band", choices=("gaussian", "bootstrap"), default="gaussian", help="default: gaussian")
    add("--only-correct", action="store_true", help="draw only the items that a model gets right")
    add("--no-control", action="store_true", help="leave out the curves of mismatched words")
    add("--keep-shared", action="store_true", help="keep built-in rows that two languages share")
    add_cache_argument(parser)
    arguments.add_encoding_argument(parser, "the word list")


def add_cache_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--no-cache", action="store_true", help="score everything again")


def plan_from(args: Namespace, task: str, target: str, source: str | None = None) -> "StudyPlan":
    from thinkin.core.study.plan import StudyPlan
    from thinkin.data.wordlist import read_words

    return StudyPlan(
        task,
        target,
        source,
        words=None if args.words is None else read_words(args.words, args.encoding),
        limit=args.limit,
        shots=args.shots,
        seed=args.seed,
        synonyms=args.synonyms,
        scoring=args.scoring,
        band=args.band,
        only_correct=args.only_correct,
        control=not args.no_control,
        keep_shared=args.keep_shared,
        cache=not args.no_cache,
    )


def _under_torchrun() -> bool:
    return "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"


def is_leader() -> bool:
    """Whether this is the one process that prints and writes."""
    return not _under_torchrun() or os.environ.get("RANK") == "0"


def run_models(
    work: "Batch | EachModel",
    specs: Sequence["ModelSpec"],
    args: Namespace,
    finished: Callable[["Outcome"], None],
    *,
    say_notes: bool = True,
) -> ThinkinError | None:
    """Hands each model's results to `finished`, on the leader only.

    Wrong names are reported before any work, and a model that fails stops no other.
    Returns the error for the models that failed, to be raised once the others' results are out.
    """
    from thinkin.core.hub.downloads import name_errors
    from thinkin.core.study.batch import EachModel
    from thinkin.core.support.errors import describe
    from thinkin.tui.commands.session import session

    failed: dict[str, int] = {}
    # A question about a download would leave the other ranks waiting.
    asking = Namespace(yes=args.yes or _under_torchrun())
    with _team() as team:
        if team.rank:
            _follow(work, specs, team)
            return None
        with session(asking) as current:
            for name, error in name_errors([spec.name for spec in specs]) if specs[1:] else ():
                current.say_once(f"{name} failed. {describe(error)}")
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


def _say_about(outcome: "Outcome", current: "Session", *, notes: bool) -> None:
    from thinkin.core.hub.spec import short_name
    from thinkin.core.present.remarks import from_cache
    from thinkin.core.results.study import StudyRun
    from thinkin.tui.draw.study import note_lines

    studies = [run for run in outcome.runs if isinstance(run, StudyRun)]
    if cached := from_cache(studies):
        current.say(f"{short_name(outcome.spec.name)}: {cached} --no-cache scores them again.")
    for line in note_lines(list(dict.fromkeys(n for run in studies for n in run.notes if notes))):
        current.say_once(line.plain)


@contextmanager
def _team() -> Iterator["Team"]:
    from thinkin.core.study.batch import Team

    if not _under_torchrun():
        yield Team()
        return
    from thinkin.core.study.ranks import join_team

    with join_team() as team:
        yield team


def _follow(work: "Batch | EachModel", specs: Sequence["ModelSpec"], team: "Team") -> None:
    """Works in silence. Its failures go to the leader: if it exited, torchrun would end all."""
    from thinkin.core.hardware.precision import comparable
    from thinkin.core.loading.loader import load_model

    def load(spec: "ModelSpec") -> "Model":
        gc.collect()  # frees the last model
        return load_model(comparable(spec, specs))

    list(work.run(specs, load, team))

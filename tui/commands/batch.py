"""What `study`, `paper` and `sweep` have in common: their settings, and running under torchrun."""

import gc
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from thinkin.data.errors import InputError, ThinkinError

if TYPE_CHECKING:
    from thinkin.core.model.model import Model
    from thinkin.core.spec import ModelSpec
    from thinkin.core.study.batch import Batch, Outcome, Team
    from thinkin.core.study.plan import StudyPlan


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


def plan_from(args: Namespace, task: str, target: str, source: str | None = None) -> "StudyPlan":
    from thinkin.core.study.plan import StudyPlan
    from thinkin.data.wordlist import read_words

    return StudyPlan(
        task,
        target,
        source,
        words=None if args.words is None else read_words(args.words),
        limit=args.limit,
        shots=args.shots,
        seed=args.seed,
        synonyms=args.synonyms,
        scoring=args.scoring,
        band=args.band,
        only_correct=args.only_correct,
        control=not args.no_control,
    )


def _under_torchrun() -> bool:
    return "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"


def is_leader() -> bool:
    """Whether this is the one process that prints and writes."""
    return not _under_torchrun() or os.environ.get("RANK") == "0"


def make_folder(folder: Path) -> None:
    """Refuse a place that cannot be saved to, before the work and not after it."""
    if not is_leader():
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another place for -o."
        ) from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write to {folder}. Choose another place for -o.")


def say_kept(path: Path) -> None:
    from thinkin.core.text import printable

    notice = f"{path} is left as it is: it holds results that this run lacks."
    print(printable(notice), file=sys.stderr)


def run_models(
    batch: "Batch",
    specs: Sequence["ModelSpec"],
    args: Namespace,
    finished: Callable[["Outcome"], None],
    *,
    say_notes: bool = True,
) -> ThinkinError | None:
    """Hands each model's results to `finished`, on the leader only.

    Returns the error for the models that failed, to be raised once the others' results are out.
    """
    from thinkin.tui.commands.session import session
    from thinkin.tui.draw.study import note_lines

    failed = []
    said: set[str] = set()
    # A question about a download would leave the other ranks waiting.
    asking = Namespace(yes=args.yes or _under_torchrun())
    with _team() as team:
        if team.rank:
            _follow(batch, specs, team)
            return None
        with session(asking) as current:
            for outcome in batch.run(
                specs, partial(current.load, peers=specs), team, current.report
            ):
                if outcome.failure is None:
                    finished(outcome)
                    notes = dict.fromkeys(note for run in outcome.studies for note in run.notes)
                    for line in note_lines([n for n in notes if say_notes and n not in said]):
                        current.say(line.plain)
                    said.update(notes)
                    continue
                failed.append(outcome.spec.name)
                if args.debug:
                    current.say(outcome.failure.traceback)
                if len(specs) == 1:
                    kind = InputError if outcome.failure.exit_status == 2 else ThinkinError
                    return kind(outcome.failure.message)
                current.say(f"{outcome.spec.name} failed. {outcome.failure.message}")
    if not failed:
        return None
    return ThinkinError(
        f"{len(failed)} of {len(specs)} models failed: {', '.join(failed)}. "
        "Fix the cause above and run the same command again; finished items are kept."
    )


@contextmanager
def _team() -> Iterator["Team"]:
    from thinkin.core.study.batch import Team

    if not _under_torchrun():
        yield Team()
        return
    from thinkin.core.model.ranks import join_team

    with join_team() as team:
        yield team


def _follow(batch: "Batch", specs: Sequence["ModelSpec"], team: "Team") -> None:
    """Works in silence. Its failures go to the leader: if it exited, torchrun would end all."""
    from thinkin.core.model.loading import load_model
    from thinkin.core.model.precision import comparable

    def load(spec: "ModelSpec") -> "Model":
        gc.collect()  # frees the last model
        return load_model(comparable(spec, specs))

    list(batch.run(specs, load, team))

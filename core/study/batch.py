"""Runs the same studies on several models, in one process or shared among many."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from traceback import format_exception
from typing import TYPE_CHECKING, Any

import msgspec

from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.probe import Probe
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Run
from thinkin.core.results.study import StudyRun
from thinkin.core.study.curves import combine
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.run import arithmetic_of, chunks_of, finish_chunk
from thinkin.core.support.binary import from_bytes, to_bytes
from thinkin.core.support.errors import describe, safe_message
from thinkin.core.support.progress import Progress, Report, ignore
from thinkin.data.errors import ThinkinError
from thinkin.data.tasks import TaskItem

if TYPE_CHECKING:
    from thinkin.core.readout.probed import ProbedModel


@dataclass(frozen=True)
class Team:
    """The processes that share the work. The default is this one alone."""

    rank: int = 0
    size: int = 1
    gather: Callable[[bytes], list[bytes]] = lambda content: [content]
    """Gives rank 0 what every rank passed, in order, and the other ranks nothing."""
    gpu: str | None = None
    """This rank's own GPU, where it shares a node with others."""


class Failure(msgspec.Struct, frozen=True):
    message: str
    exit_status: int = 1
    traceback: str = ""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        status = error.exit_status if isinstance(error, ThinkinError) else 1
        return cls(describe(error), status, safe_message("".join(format_exception(error))))


class Outcome(msgspec.Struct):
    """One model's results, or else its failure."""

    spec: ModelSpec
    runs: list[Any] = []
    failure: Failure | None = None


class _Share(msgspec.Struct):
    """What one rank did for one model."""

    parts: list[list[StudyRun]] = []
    grids: list[Grid] = []
    arithmetic: str = ""
    failure: Failure | None = None


Load = Callable[[ModelSpec], "ProbedModel"]


@dataclass(frozen=True)
class EachModel:
    """Work that one process does on each model in turn, and that no cache keeps."""

    on_model: Callable[["ProbedModel", Report], Sequence[Run]]
    probes: Sequence[Probe] = ()
    """Those that the work uses, to be checked before it."""

    def run(
        self, specs: Sequence[ModelSpec], load: Load, team: Team, report: Report = ignore
    ) -> Iterator[Outcome]:
        for spec in specs if team.rank == 0 else ():
            try:
                outcome = Outcome(spec, list(self.on_model(load(spec), report)))
            except Exception as error:
                outcome = Outcome(spec, failure=Failure.of(error))
            yield outcome


class Batch:
    """Gives each model a run for each plan, and then a grid for each query.

    It checks its plans when it is made, before any model is loaded.
    """

    def __init__(self, plans: Sequence[StudyPlan], queries: Sequence[LensQuery] = ()) -> None:
        self._work = [(plan, plan.items()) for plan in plans]
        self._queries = queries
        self.probes = [plan.probe for plan in plans] + [query.probe for query in queries]

    def run(
        self, specs: Sequence[ModelSpec], load: Load, team: Team, report: Report = ignore
    ) -> Iterator[Outcome]:
        """Rank 0 gets an outcome for each model, in order. A failed model stops no other.

        Loading is the slow part, so ranks take a model each. Spare ranks share a model's chunks.
        """
        for start in range(0, len(specs), team.size):
            models = specs[start : start + team.size]
            place, own = divmod(team.rank, len(models))
            sharers = len(range(own, team.size, len(models)))
            spec = models[own]
            if team.gpu and spec.device in (None, "cuda"):
                spec = msgspec.structs.replace(spec, device=team.gpu)
            try:
                share = self._share(load(spec), place, sharers, report)
            except Exception as error:  # reported by rank 0, which is waiting for this rank
                share = _Share(failure=Failure.of(error))
            if gathered := team.gather(to_bytes(share)):
                for index, spec in enumerate(models):
                    theirs = gathered[index :: len(models)]
                    yield _join(spec, [from_bytes(content, _Share) for content in theirs])

    def _share(self, model: "ProbedModel", place: int, sharers: int, report: Report) -> _Share:
        turns = count()
        own: list[tuple[int, StudyPlan, Sequence[TaskItem]]] = [
            (index, plan, chunk)
            for index, (plan, items) in enumerate(self._work)
            for chunk in chunks_of(model, items)
            if next(turns) % sharers == place
        ]
        share = _Share([[] for _ in self._work])
        share.arithmetic = repr((model.origin.revision, arithmetic_of(model)))
        probes = {probe: model.prepare(probe, report) for probe in dict.fromkeys(self.probes)}
        done, total = 0, sum(len(chunk) for *_, chunk in own)
        for index, plan, chunk in own:
            report(Progress("Scoring", done, total))
            share.parts[index].append(finish_chunk(model, plan, probes[plan.probe], chunk))
            done += len(chunk)
        for done, query in enumerate(self._queries if place == 0 else ()):
            report(Progress("Reading prompts", done, len(self._queries)))
            share.grids.append(
                model.grid(msgspec.structs.replace(query, probe=probes[query.probe]))
            )
        return share


def _join(spec: ModelSpec, shares: Sequence[_Share]) -> Outcome:
    if failure := next((share.failure for share in shares if share.failure), None):
        return Outcome(spec, failure=failure)
    if len(kinds := sorted({share.arithmetic for share in shares})) > 1:
        message = (
            f"The ranks differ in revision, precision, device or versions: {' and '.join(kinds)}. "
            "Give every node the same environment, and name the revision and --dtype."
        )
        return Outcome(spec, failure=Failure(message))
    by_plan = zip(*(share.parts for share in shares), strict=True)
    studies = [combine([part for parts in by_rank for part in parts]) for by_rank in by_plan]
    return Outcome(spec, [*studies, *shares[0].grids])

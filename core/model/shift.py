"""Measures the direction between two languages, and tests whether it moves the answer."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor

from thinkin.core.direction import Answers, Direction, ShiftTrial, random_like
from thinkin.core.model.anatomy import NotFinite
from thinkin.core.model.branches import branch_states, grow_tree
from thinkin.core.model.reader import Reader
from thinkin.core.model.readout import Statistics
from thinkin.core.model.scoring import answer
from thinkin.core.options import View
from thinkin.core.parallel import Parallel
from thinkin.core.progress import Progress, Report, ignore
from thinkin.core.results import Shift, origin_fields, overlap
from thinkin.data.errors import InputError

if TYPE_CHECKING:
    from thinkin.core.model.model import Model

_Item = TypeVar("_Item")
_AT_ONCE = 32


class _OutputReader(Reader):
    """Reads the last layer alone."""

    def read(self, states: Tensor, targets: Tensor, view: View, **wanted: Any) -> Statistics:
        return super().read(states[:, -1:], targets, view, **wanted)


def _batches(items: Sequence[_Item], stage: str, report: Report) -> Iterator[Sequence[_Item]]:
    for start in range(0, len(items), _AT_ONCE):
        report(Progress(stage, start, len(items)))
        yield items[start : start + _AT_ONCE]


def measure_direction(model: "Model", parallel: Parallel, report: Report) -> Direction:
    """Taken at each prompt's last position, where the answer is about to be written."""
    means = []
    for language in parallel.source, parallel.target:
        questions = parallel.questions(parallel.measured, language)
        trees = [grow_tree(model.pose(prompt, {}).token_ids, []) for prompt, _ in questions]
        total = sum(
            model.work(partial(branch_states, model.runner, some, View())).cpu().double().sum(0)
            for some in _batches(trees, f"Measuring {language}", report)
        )
        means.append(torch.as_tensor(total) / len(trees))
    vectors = (means[1] - means[0]).float()
    if not vectors.isfinite().all():
        raise NotFinite
    return Direction(parallel.source, parallel.target, vectors.numpy())


def try_shift(
    model: "Model",
    parallel: Parallel,
    shift: Shift,
    limit: int | None = None,
    seed: int = 0,
    report: Report = ignore,
) -> ShiftTrial:
    """Ask for held-out words with no shift, with this one, and with a random one as long."""
    parallel.check_held_out(limit)
    source, target = parallel.source, parallel.target
    rows: list[int] = []
    questions = []
    for prompt, concept in parallel.questions(parallel.held_out, source):
        if len(rows) == limit:
            break
        question = model.pose(prompt, {code: concept.words[code] for code in (source, target)})
        # Where one word starts the other, an answer has no one language.
        if not overlap(question.sequences[source], question.sequences[target]):
            rows.append(concept.row)
            questions.append(question)
    if not questions:
        raise InputError(f"The held-out words are alike in {source} and {target}. Add other rows.")
    reader = _OutputReader(model.runner, model.origin)

    def count(stage: str, added: Shift | None) -> Answers:
        counts = Answers()
        for some in _batches(questions, stage, report):
            answers = model.work(partial(answer, model.runner, reader, some, View(shift=added)))
            for words, _ in answers:
                counts.source += words[source].predicted
                counts.target += words[target].predicted
                counts.target_likelier += bool(words[target].logprob > words[source].logprob)
        return counts

    return ShiftTrial(
        **origin_fields(model.origin, seed=seed),
        source=source,
        target=target,
        shift=shift,
        rows=rows,
        unshifted=count("Asking with no shift", None),
        shifted=count("Asking with the shift", shift),
        random=count("Asking with a random shift", random_like(shift, seed)),
    )

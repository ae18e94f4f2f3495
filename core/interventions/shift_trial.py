"""Measures the direction between two languages, and tests whether it moves the answer."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor

from thinkin.core.interventions.prompt_pairs import PromptPairs
from thinkin.core.interventions.shift import Answers, Direction, ShiftTrial, random_like
from thinkin.core.model.anatomy import NotFinite
from thinkin.core.model.branches import branch_states, grow_tree
from thinkin.core.probes.intervention import Shift
from thinkin.core.probes.query import Probe
from thinkin.core.readout.reader import Reader
from thinkin.core.readout.scoring import answer
from thinkin.core.readout.tiles import Statistics
from thinkin.core.results.run import origin_fields
from thinkin.core.results.words import overlap
from thinkin.core.support.progress import Progress, Report, ignore
from thinkin.data.errors import InputError

if TYPE_CHECKING:
    from thinkin.core.api import Model

_Item = TypeVar("_Item")
_AT_ONCE = 32


class _OutputReader(Reader):
    """Reads the last layer alone."""

    def read(self, states: Tensor, targets: Tensor, probe: Probe, **wanted: Any) -> Statistics:
        return super().read(states[:, -1:], targets, probe, **wanted)


def _batches(items: Sequence[_Item], stage: str, report: Report) -> Iterator[Sequence[_Item]]:
    for start in range(0, len(items), _AT_ONCE):
        report(Progress(stage, start, len(items)))
        yield items[start : start + _AT_ONCE]


def measure_direction(model: "Model", pairs: PromptPairs, report: Report) -> Direction:
    """Taken at each prompt's last position, where the answer is about to be written."""
    means = []
    for language in pairs.source, pairs.target:
        questions = pairs.questions(pairs.measured, language)
        trees = [grow_tree(model.pose(prompt, {}).token_ids, []) for prompt, _ in questions]
        total = sum(
            model.work(partial(branch_states, model.runner, some, Probe())).cpu().double().sum(0)
            for some in _batches(trees, f"Measuring {language}", report)
        )
        means.append(torch.as_tensor(total) / len(trees))
    vectors = (means[1] - means[0]).float()
    if not vectors.isfinite().all():
        raise NotFinite
    return Direction(pairs.source, pairs.target, vectors.numpy())


def try_shift(
    model: "Model",
    pairs: PromptPairs,
    shift: Shift,
    limit: int | None = None,
    seed: int = 0,
    report: Report = ignore,
) -> ShiftTrial:
    """Ask for held-out words with no shift, with this one, and with a random one as long."""
    pairs.check_held_out(limit)
    source, target = pairs.source, pairs.target
    rows: list[int] = []
    questions = []
    for prompt, concept in pairs.questions(pairs.held_out, source):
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
            answers = model.work(partial(answer, model.runner, reader, some, Probe(shift=added)))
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

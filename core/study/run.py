"""Scores a study's items on a model, a chunk at a time."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from thinkin.core.probes.probe import Probe
from thinkin.core.probes.words import Word
from thinkin.core.results.run import origin_fields
from thinkin.core.results.study import StudyItem, StudyRun
from thinkin.core.results.words import find_overlaps
from thinkin.core.study import store
from thinkin.core.study.curves import combine
from thinkin.core.study.plan import StudyPlan, StudyStep
from thinkin.core.support.progress import Progress, Report, ignore
from thinkin.data.errors import InputError
from thinkin.data.tasks import TaskItem
from thinkin.data.usage import shared_words

if TYPE_CHECKING:
    from thinkin.core.readout.probed import ProbedModel
    from thinkin.core.readout.scoring import Question

_CONTROL = " control"
"""Ends the label under which a control word is scored beside the item's own."""


def run_study(model: "ProbedModel", plan: StudyPlan, report: Report = ignore) -> StudyRun:
    """The whole study with its curves. Chunks that were finished earlier are not scored again."""
    parts = []
    for step in stream_study(model, plan, report=report):
        parts.append(step.run)
        report(Progress("Scoring", step.done, step.total))
    return combine(parts)


def stream_study(
    model: "ProbedModel", plan: StudyPlan, skip: int = 0, report: Report = ignore
) -> Iterator[StudyStep]:
    """`skip` is the `done` of the last step that the caller has already."""
    items, done = plan.items(), 0
    probe = model.prepare(plan.probe, report)
    for chunk in chunks_of(model, items):
        done += len(chunk)
        if done > skip:
            yield StudyStep(finish_chunk(model, plan, probe, chunk), done, len(items))


def chunks_of(model: "ProbedModel", items: Sequence[TaskItem]) -> list[Sequence[TaskItem]]:
    """Rounding depends on which prompts run together, so chunks are fixed by index alone."""
    size = model.prompts_at_once
    return [items[start : start + size] for start in range(0, len(items), size)]


def arithmetic_of(model: "ProbedModel") -> tuple[object, ...]:
    """What decides a model's numbers, besides its weights."""
    origin = model.origin
    device_types = sorted({device.partition(":")[0] for device in origin.device.split(" + ")})
    return origin.dtype, origin.quantize, device_types, origin.versions


def finish_chunk(
    model: "ProbedModel", plan: StudyPlan, probe: Probe, items: Sequence[TaskItem]
) -> StudyRun:
    """One part of the study, from the cache or else from the model. `probe` is prepared."""
    controls = [plan.control_words(item) for item in items]
    notes, reading = list(plan.word_list.notes), model.cache_key(probe)
    key = store.key_of(reading, arithmetic_of(model), plan.scoring, plan.target, items, controls)
    chunk = store.recall(key) if reading and plan.cache else None
    cached = len(items) if chunk else 0
    if chunk is None:
        chunk = _score(model, plan, probe, items, controls)
        if reading and (problem := store.keep(key, chunk)):
            notes.insert(0, problem)
    return StudyRun(
        **origin_fields(model.origin_under(probe), vocabulary=chunk.vocabulary) | plan.recorded,
        left_out=plan.left_out,
        cached=cached,
        items=chunk.items,
        dropped=chunk.dropped,
        curves={},
        notes=notes,
    )


def _pose(
    model: "ProbedModel", plan: StudyPlan, item: TaskItem, control: dict[str, Word]
) -> "Question":
    words = item.words | {code + _CONTROL: word for code, word in control.items()}
    try:
        return model.pose(item.prompt, words, plan.scoring)
    except InputError as error:
        raise plan.at_row(item, error) from error


def _is_dropped(plan: StudyPlan, item: TaskItem, question: "Question") -> bool:
    if plan.scoring != "first-token":
        return False
    sets = {code: set(question.sequences[code]) for code in item.words}
    ambiguous = plan.target != "en" and not sets[plan.target].isdisjoint(sets.get("en", ()))
    return ambiguous or not all(sets.values())


def _score(
    model: "ProbedModel",
    plan: StudyPlan,
    probe: Probe,
    items: Sequence[TaskItem],
    controls: Sequence[dict[str, Word]],
) -> store.Chunk:
    posed = [(i, _pose(model, plan, i, c)) for i, c in zip(items, controls, strict=True)]
    kept = [(item, question) for item, question in posed if not _is_dropped(plan, item, question)]
    if not kept:
        return store.Chunk([], len(items), {})
    scores = model.answer([question for _, question in kept], probe)
    results = []
    for (item, question), scored, entropy in zip(kept, scores.words, scores.entropy, strict=True):
        words = {code: scored.pop(code) for code in item.words}
        control = {label.removesuffix(_CONTROL): word for label, word in scored.items()}
        result = StudyItem(
            row=item.row,
            prompt=item.prompt,
            token_ids=question.token_ids,
            words=words,
            control=control if all(word.sequences for word in control.values()) else {},
            entropy=entropy.astype(np.float64),  # as it comes back from the cache
            correct=words[plan.target].predicted,
            overlaps=find_overlaps(words),
            shared=shared_words(item.words),
        )
        results.append(result)
    return store.Chunk(results, len(items) - len(kept), scores.vocabulary)

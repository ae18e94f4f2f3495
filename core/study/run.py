"""Scores a study's items on a model, a chunk at a time."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from thinkin.core.probes.query import Probe, Word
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
    from thinkin.core.api import Model
    from thinkin.core.readout.scoring import Question

_CONTROL = " control"
"""Ends the label under which a control word is scored beside the item's own."""


def run_study(model: "Model", plan: StudyPlan, report: Report = ignore) -> StudyRun:
    """The whole study with its curves. Chunks that were finished earlier are not scored again."""
    parts = []
    for step in stream_study(model, plan):
        parts.append(step.run)
        report(Progress("Scoring", step.done, step.total))
    return combine(parts)


def stream_study(model: "Model", plan: StudyPlan, skip: int = 0) -> Iterator[StudyStep]:
    """`skip` is the `done` of the last step that the caller has already."""
    items, done = plan.items(), 0
    for chunk in chunks_of(model, items):
        done += len(chunk)
        if done > skip:
            yield StudyStep(finish_chunk(model, plan, chunk), done, len(items))


def chunks_of(model: "Model", items: Sequence[TaskItem]) -> list[Sequence[TaskItem]]:
    """Rounding depends on which prompts run together, so chunks are fixed by index alone."""
    size = model.prompts_at_once
    return [items[start : start + size] for start in range(0, len(items), size)]


def arithmetic_of(model: "Model") -> tuple[object, ...]:
    """What decides a model's numbers, besides its weights."""
    origin = model.origin
    device_types = sorted({device.partition(":")[0] for device in origin.device.split(" + ")})
    return origin.dtype, origin.quantize, device_types, origin.versions


def finish_chunk(model: "Model", plan: StudyPlan, items: Sequence[TaskItem]) -> StudyRun:
    """One part of the study, from the cache or else from the model."""
    controls = [plan.control_words(item) for item in items]
    origin, notes = model.origin, list(plan.word_list.notes)
    fingerprint = model.fingerprint  # without one, other weights could not be told from these
    key = store.key_of(
        (fingerprint, *arithmetic_of(model)), (plan.scoring, plan.target, items, controls)
    )
    chunk = store.recall(key) if fingerprint and plan.cache else None
    cached = len(items) if chunk else 0
    if chunk is None:
        chunk = _score(model, plan, items, controls)
        if fingerprint and (problem := store.keep(key, chunk)):
            notes.insert(0, problem)
    return StudyRun(
        **origin_fields(origin, vocabulary=chunk.vocabulary) | plan.settings,
        left_out=plan.left_out,
        cached=cached,
        items=chunk.items,
        dropped=chunk.dropped,
        curves={},
        notes=notes,
    )


def _pose(model: "Model", plan: StudyPlan, item: TaskItem, control: dict[str, Word]) -> "Question":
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
    model: "Model", plan: StudyPlan, items: Sequence[TaskItem], controls: Sequence[dict[str, Word]]
) -> store.Chunk:
    posed = [(i, _pose(model, plan, i, c)) for i, c in zip(items, controls, strict=True)]
    kept = [(item, question) for item, question in posed if not _is_dropped(plan, item, question)]
    if not kept:
        return store.Chunk([], len(items), {})
    scores = model.answer([question for _, question in kept], Probe())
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

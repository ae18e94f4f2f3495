"""Turns a study's items into means, intervals and differences. Needs no model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from thinkin.core.results.run import Array, origin_fields
from thinkin.core.results.study import Curve, StudyItem, StudyRun
from thinkin.core.results.summary import Summary, summarise
from thinkin.core.results.words import Scores, WordScore, find_overlaps
from thinkin.core.study.settings import BANDS
from thinkin.core.support.options import check_choice
from thinkin.data.errors import InputError

RESAMPLES = 2000

_ALL_DROPPED = "First-token scoring dropped every item, so there are no curves. Use word scoring."
_NONE_RIGHT = "The model gets no item right, so there are no curves. Include the wrong items."
_ONE_ITEM = "The curves are of one item, so they have no interval."
_NO_CONTROL = "Some items have no control: no other row could be scored after their prompt."
_DERIVED_NOTES = (_ALL_DROPPED, _NONE_RIGHT, _ONE_ITEM, _NO_CONTROL)


def interval(
    values: Array, band: str, seed: int, bounds: tuple[float, float] = (-np.inf, np.inf)
) -> Curve:
    """The mean of [item][layer] values, with its 95% interval."""
    values = np.asarray(values, dtype=np.float64)
    count, mean = len(values), values.mean(axis=0)
    if band == "bootstrap":
        draw = np.random.default_rng(seed)
        means = [values[draw.integers(count, size=count)].mean(axis=0) for _ in range(RESAMPLES)]
        low, high = np.quantile(means, [0.025, 0.975], axis=0)
    else:
        reach = 1.96 * values.std(axis=0, ddof=min(count - 1, 1)) / np.sqrt(count)
        low, high = mean - reach, mean + reach
    return Curve(mean, np.clip(low, bounds[0], mean), np.clip(high, mean, bounds[1]))


def counted_items(run: StudyRun) -> list[StudyItem]:
    """The items behind the run's curves."""
    return [item for item in run.items if item.correct or not run.only_correct]


def rivals_of(run: StudyRun) -> list[str]:
    """The languages that are compared with the target."""
    return [code for code in run.curves if code != run.target and run.target in run.curves]


def combine(parts: Sequence[StudyRun]) -> StudyRun:
    """Join parts of one study, in any order, and compute its curves. It need not be finished."""
    return restyle(
        replace(
            parts[0],
            items=sorted((item for part in parts for item in part.items), key=lambda i: i.row),
            dropped=sum(part.dropped for part in parts),
            cached=sum(part.cached or 0 for part in parts),
            vocabulary=dict(sorted({k: v for p in parts for k, v in p.vocabulary.items()}.items())),
            notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        )
    )


def restyle(
    run: StudyRun, *, band: str | None = None, only_correct: bool | None = None
) -> StudyRun:
    """The run with its curves computed anew. A setting left at None stays as it is."""
    run = replace(
        run,
        band=band or run.band,
        only_correct=run.only_correct if only_correct is None else only_correct,
    )
    check_choice("band", run.band, BANDS)
    items, seed = counted_items(run), run.seed or 0

    def curves_of(rows: Sequence[Mapping[str, WordScore]]) -> dict[str, Curve]:
        return {
            code: interval(
                np.exp([row[code].logprob for row in rows if code in row]), run.band, seed, (0, 1)
            )
            for code in dict.fromkeys(code for row in rows for code in row)
        }

    entropies = np.array([item.entropy for item in items])
    return replace(
        run,
        accuracy=sum(item.correct for item in run.items) / max(len(run.items), 1),
        curves=curves_of([item.words for item in items]),
        control=curves_of([item.control for item in items]),
        entropy=interval(entropies, run.band, seed, (0, np.inf)) if items else None,
        notes=[*(n for n in run.notes if n not in _DERIVED_NOTES), *_derived_notes(run, items)],
    )


def _derived_notes(run: StudyRun, counted: Sequence[StudyItem]) -> Iterator[str]:
    if not counted:
        yield _NONE_RIGHT if run.items else _ALL_DROPPED
    if len(counted) == 1:
        yield _ONE_ITEM
    if len({bool(item.control) for item in counted}) > 1:
        yield _NO_CONTROL


def paired_items(first: StudyRun, second: StudyRun) -> list[tuple[StudyItem, StudyItem]]:
    """The items of the rows that both runs count."""
    by_row = {item.row: item for item in counted_items(second)}
    return [(item, by_row[item.row]) for item in counted_items(first) if item.row in by_row]


def paired_difference(
    first: StudyRun, second: StudyRun, first_language: str, second_language: str
) -> Curve:
    """The mean of first minus second, row by row, on the layers of `first`.

    A model of another depth is read at the same relative depth, between its layers if need be.
    """
    pairs = paired_items(first, second)
    if not pairs:
        raise InputError("The two runs have no item in common. Include the wrong items.")
    for item, language in zip(pairs[0], (first_language, second_language), strict=True):
        check_choice("language", language, list(item.words))
    at = first.layers * second.layers[-1] / first.layers[-1]
    differences = [
        np.exp(one.words[first_language].logprob)
        - np.interp(at, second.layers, np.exp(other.words[second_language].logprob))
        for one, other in pairs
    ]
    return interval(np.array(differences), first.band, first.seed or 0, (-1, 1))


def summary_of(run: StudyRun) -> Summary:
    means, controls = (
        {k: c.mean for k, c in curves.items()} for curves in (run.curves, run.control)
    )
    items = counted_items(run)
    if not (items and means):
        return summarise(run.layers, means, run.target, certain=False)
    values = {code: np.exp([item.words[code].logprob for item in items]) for code in means}
    certain = run.target in means and _leads(run, items, values)
    summary = summarise(run.layers, means, run.target, controls=controls, certain=certain)
    unshared = np.array([not item.is_shared for item in items])
    for code, own in values.items():
        row = int(means[code].argmax())
        carrier = int(own[:, row].argmax())
        word = items[carrier].words[code]
        summary.languages[code] = replace(
            summary.languages[code],
            peak_spelling=word.spelling_at(row) or word.text,
            peak_item_share=float(own[carrier, row] / (own[:, row].sum() or 1)),
            unshared_peak=float(own[unshared].mean(0).max()) if len({*unshared}) > 1 else None,
        )
    return summary


def _leads(run: StudyRun, items: Sequence[StudyItem], values: Mapping[str, Array]) -> Array:
    """[layer]: whether the target's lead over each language, and its control, excludes zero."""
    own = values[run.target]
    gaps = [own - other for code, other in values.items() if code != run.target]
    pairs = zip(own, (item.control.get(run.target) for item in items), strict=True)
    over_control = [value - np.exp(control.logprob) for value, control in pairs if control]
    gaps += [np.array(over_control)] if len(over_control) > 1 else []
    leads = np.full(len(run.layers), len(items) > 1)  # one item has no interval
    for gap in gaps:
        leads &= interval(gap, run.band, run.seed or 0).low > 0
    return leads


def as_study(scores: Scores) -> StudyRun:
    """Its target is the language that is likeliest at the last layer."""
    final = {label: np.exp(rows[:, -1]).sum() for label, rows in scores.logprob.items()}
    target = max(final, key=final.__getitem__, default="")
    rows = zip(scores.prompts, scores.token_ids, scores.words, scores.entropy, strict=True)
    items = [
        StudyItem(
            row=row,
            prompt=prompt,
            token_ids=token_ids,
            words=words,
            entropy=entropy,
            correct=target in words and words[target].predicted,
            overlaps=find_overlaps(words),
        )
        for row, (prompt, token_ids, words, entropy) in enumerate(rows, start=1)
    ]
    settings: dict[str, Any] = {"task": "prompts", "source": None, "target": target}
    settings["scoring"] = scores.scoring
    return restyle(StudyRun(**origin_fields(scores), **settings, items=items, curves={}))

"""Turns a study's items into means, intervals and differences. Needs no model."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from thinkin.core.results import Array, Curve, StudyItem, StudyRun, WordScore
from thinkin.core.study.plan import BANDS, check_choice
from thinkin.core.summary import Summary, summarise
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


def combine(parts: Sequence[StudyRun]) -> StudyRun:
    """Join parts of one study, in any order, and compute its curves. It need not be finished."""
    return restyle(
        replace(
            parts[0],
            items=sorted((item for part in parts for item in part.items), key=lambda i: i.row),
            dropped=sum(part.dropped for part in parts),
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
    means = {language: curve.mean for language, curve in run.curves.items()}
    return summarise(run.layers, means, run.target)

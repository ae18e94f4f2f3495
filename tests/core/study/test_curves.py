import statistics

import numpy as np
import pytest

from tests.helpers.made import terminal_text
from thinkin.core.present.study import difference_text
from thinkin.core.results.study import StudyItem, StudyRun
from thinkin.core.results.words import WordScore
from thinkin.core.study.curves import combine, paired_difference, restyle
from thinkin.data.errors import InputError


def made_up(probabilities, correct=None, rows=None):
    """A part of a study, from [item][layer] probabilities of one language."""
    table = np.array(probabilities, dtype=float)
    items = [
        StudyItem(
            row=rows[index] if rows else index,
            prompt="",
            token_ids=[],
            words={"ja": WordScore(text="x", sequences=[(1,)], logprob=np.log(values))},
            entropy=values * 10,
            correct=correct[index] if correct else True,
        )
        for index, values in enumerate(table)
    ]
    layers = np.arange(table.shape[1])
    return StudyRun(
        model="m", layers=layers, task="cloze", source=None, target="ja", items=items, curves={}
    )


def test_gaussian_band_is_the_papers_formula_clipped():
    table = [[0.001, 0.4, 0.99], [0.001, 0.5, 0.99], [0.3, 0.7, 0.5]]
    run = combine([made_up(table)])
    for layer, values in enumerate(zip(*table, strict=True)):
        mean, reach = statistics.mean(values), 1.96 * statistics.stdev(values) / 3**0.5
        curve = run.curves["ja"]
        assert (curve.mean[layer], curve.low[layer], curve.high[layer]) == pytest.approx(
            (mean, max(mean - reach, 0), min(mean + reach, 1))
        )
        assert run.entropy.high[layer] == pytest.approx(10 * (mean + reach))
    assert (curve.low[0], curve.high[2]) == (0, 1)


def test_bootstrap_is_seeded_and_matches_the_binomial_quantiles():
    run = combine([made_up([[1, 1]] * 50 + [[1e-30, 1]] * 50)])
    curve = restyle(run, band="bootstrap").curves["ja"]
    assert (curve.low[0], curve.high[0]) == pytest.approx((0.40, 0.60), abs=0.011)
    assert (curve.low[1], curve.high[1]) == (1, 1)
    assert np.array_equal(curve.low, restyle(run, band="bootstrap").curves["ja"].low)


def test_only_correct_changes_the_curves_and_not_the_accuracy():
    run = combine([made_up([[0.1, 0.2], [0.3, 0.4], [0.9, 0.9]], [True, True, False])])
    right = restyle(run, only_correct=True)
    assert right.curves["ja"].mean == pytest.approx([0.2, 0.3])
    assert (right.accuracy, len(right.items)) == (2 / 3, 3)


def test_with_no_item_right_a_note_replaces_the_curves_until_restyled():
    run = restyle(made_up([[0.1, 0.2], [0.3, 0.4]], [False, False]), only_correct=True)
    assert (run.curves, run.entropy) == ({}, None)
    assert "no item right" in terminal_text([run])
    assert "too few items" in difference_text(run, run, "ja", "ja")
    assert restyle(run, only_correct=False).notes == []


def test_one_item_has_a_finite_band_and_says_that_it_means_nothing():
    run = combine([made_up([[0.1, 0.2]])])
    assert run.curves["ja"].high == pytest.approx([0.1, 0.2])
    assert "no interval" in run.notes[0]


def test_differences_pair_by_row_at_the_same_relative_depth():
    first = made_up([[0.1, 0.1, 0.1], [0.2, 0.3, 0.4], [0.9, 0.9, 0.9]], rows=[5, 6, 7])
    second = made_up([[0.4, 0.8], [0.3, 0.5]], rows=[6, 5])
    curve = paired_difference(first, second, "ja", "ja")
    assert curve.mean == pytest.approx([-0.2, -0.3, -0.4])
    assert curve.low == pytest.approx(curve.high)  # unpaired, the band would be wide
    with pytest.raises(InputError, match="no item in common"):
        paired_difference(first, made_up([[0.1, 0.1]], rows=[9]), "ja", "ja")
    with pytest.raises(InputError, match="'de'"):
        paired_difference(first, second, "ja", "de")

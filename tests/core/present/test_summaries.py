"""A summary claims only what the data bear out."""

import re

import numpy as np
import pytest
from msgspec.structs import replace

from tests.helpers.made import read_table, terminal_text
from thinkin.core import open_result
from thinkin.core.export import export
from thinkin.core.export.charts import _pens
from thinkin.core.present.colours import language_colours
from thinkin.core.present.study import study_panel
from thinkin.core.results.study import StudyItem, StudyRun
from thinkin.core.results.summary import grid_summary
from thinkin.core.results.words import WordScore
from thinkin.core.study.curves import restyle, summary_of
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.run import run_study
from thinkin.core.support.text import percent, signed
from thinkin.data.usage import shared_words
from thinkin.data.wordlist import builtin_words


def study(en, ja, control=1e-9, shared=(), correct=True):
    """Each item's probability is the same at all five layers."""

    def word(text, chance):
        return WordScore(text=text, sequences=[(1,)], logprob=np.full(5, np.log(chance)))

    items = [
        StudyItem(
            row=row,
            prompt="",
            token_ids=[],
            words={"en": word(f"en{row}", pair[0]), "ja": word(f"ja{row}", pair[1])},
            control={"en": word("", control), "ja": word("", control)},
            entropy=np.zeros(5),
            correct=correct,
            shared=["ja"] if row in shared else [],
        )
        for row, pair in enumerate(zip(en, ja, strict=True))
    ]
    settings = {"task": "translation", "source": "en", "target": "ja", "curves": {}}
    return restyle(StudyRun(model="m", layers=np.arange(5), items=items, **settings))


def text_of(run):
    return terminal_text([run])


def shares(run):
    return [own.middle_share for own in summary_of(run).languages.values()]


@pytest.mark.parametrize(
    "run", [study([8e-6] * 4, [1e-12] * 4), study([0.05] * 4, [0.03] * 4, control=0.04)]
)
def test_no_share_below_the_floor_or_at_the_controls_level(run, tmp_path):
    assert shares(run) == [None, None]
    assert "No middle share" in text_of(run)
    assert [row[3] for row in study_panel(run).table.rows] == ["–", "–"]
    export([run], tmp_path / "a.csv")
    assert read_table(tmp_path / "a.csv", "middle_share") == []
    export([run], tmp_path / "a.html")
    assert "No middle share" in (tmp_path / "a.html").read_text()


def test_a_language_at_its_controls_level_takes_nothing_from_the_others():
    assert shares(study([0.3] * 4, [0.1] * 4)) == pytest.approx([0.75, 0.25])
    assert shares(study([0.3] * 4, [0.1] * 4, control=0.09)) == [1, 0]


@pytest.mark.parametrize("band", ["gaussian", "bootstrap"])
@pytest.mark.parametrize(
    ("run", "layer"),
    [
        (study([0.1, 0.2] * 8, [0.3, 0.5] * 8), 0),
        (study([0.1, 0.5] * 8, [0.56, 0.1] * 8), None),  # +0.03, and the interval holds zero
        (study([0.1, 0.2] * 8, [0.3, 0.5] * 8, control=0.4), None),
        (study([0.1] * 8, [0.1] * 8), None),
        (study([0.1], [0.9]), None),
    ],
)
def test_a_lead_needs_its_interval(run, layer, band):
    assert summary_of(restyle(run, band=band)).takeover_layer == layer


def test_a_peak_is_given_without_shared_words_and_with_the_item_that_carries_it(tmp_path):
    run = study([0.2] * 4, [0.9, 0.02, 0.02, 0.02], shared=[0])
    japanese = summary_of(run).languages["ja"]
    assert (japanese.peak, japanese.unshared_peak) == pytest.approx((0.24, 0.02))
    text = text_of(run)
    assert "0.240 (0.020)" in text and "ja0, makes 94%" in text and "en (source)" in text
    export([run], tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "(0.020)" in page and "en (source)" in page and "includes copying" in page


def test_a_failed_task_is_called_failed():
    assert "fails this task" in text_of(study([0.2] * 4, [0.1] * 4, correct=False))
    assert "fails" not in text_of(study([0.2] * 4, [0.1] * 4))


@pytest.mark.parametrize("word", ["夜", "本", "卵", "犬", "今日"])
def test_japanese_words_that_are_chinese_too_are_shared_only_beside_chinese(word):
    assert shared_words({"ja": [word], "zh": ["音乐"], "en": ["music"]}) == ["ja"]
    assert shared_words({"ja": [word], "fr": ["musique"], "en": ["music"]}) == []


def test_false_friends_and_equal_words_are_shared():
    assert shared_words({"en": ["bread"], "fr": ["pain"]}) == ["fr"]
    assert shared_words({"en": ["Kayak"], "haw": ["kayak"]}) == ["en", "haw"]


def test_the_built_in_list_leaves_out_shared_rows_and_a_users_list_marks_them(tiny):
    plan = StudyPlan("translation", "zh", "en", limit=8, shots=0, control=False)
    run = run_study(tiny, plan)
    japanese = [item.words["ja"].text for item in run.items]
    assert len(japanese) == 8 and {"夜", "本", "卵", "犬", "今日"}.isdisjoint(japanese)
    assert run.left_out == run.items[-1].row - 1 - 8 > 0
    whole = replace(plan, limit=None)
    assert len(whole.items()) + whole.left_out == len(builtin_words().concepts)
    for changes in {"keep_shared": True}, {"words": replace(builtin_words(), name="mine.csv")}:
        run = run_study(tiny, replace(plan, **changes))
        assert [item.row for item in run.items] == list(range(2, 10)) and not run.left_out
        assert run.items[3].words["ja"].text == "犬" and "ja" in run.items[3].shared


def test_the_source_is_tracked_and_differences_are_from_the_target(thinkin, planted, tmp_path):
    command = "study", "--task", "translation", "--source", "fr", "--target", "ja", "--shots", 0
    command += "--words", planted / "words.csv", "-m", planted / "en", "-o", tmp_path / "a.json"
    _, out, _ = thinkin(*command)
    assert re.findall(r"^(\w+) − (\w+):", out, re.M) == [("en", "ja"), ("fr", "ja")]
    thinkin(*command, "--track", "en")
    assert list(open_result(tmp_path / "a.json")[0].curves) == ["en", "ja"]


def test_a_grid_names_the_spelling_that_carries_a_peak(smollm):
    grid = smollm.lens("1 2 3", words={"local": "四|4"})
    assert grid_summary(grid).languages["local"].peak_spelling == " 4"


def test_small_figures_can_be_read():
    assert [*map(signed, (-2e-5, 0, 0.0314))] == ["-2e-05", "0", "+0.031"]
    assert [*map(percent, (0, 1e-4, 0.9999, 1, None))] == ["0%", "<1%", ">99%", "100%", "–"]


@pytest.mark.parametrize("code", ["ko", "th", "zh-tw"])
def test_a_language_looks_the_same_whatever_is_beside_it(code):
    company = [code], ["de", "sv", code], ["local", "ja", code]
    assert len({language_colours(labels)[code] for labels in company}) == 1
    assert len({str(_pens(labels)[code]) for labels in company}) == 1

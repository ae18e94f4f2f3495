import errno
import os

import numpy as np
import pytest
from msgspec.structs import replace

from tests.helpers import oracle
from tests.helpers.models import save_tiny_model
from thinkin.core import load
from thinkin.core.results.documents import encode_result
from thinkin.core.study.curves import combine, paired_difference, summary_of
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.run import run_study, stream_study
from thinkin.data.errors import InputError
from thinkin.data.folders import cache_folder
from thinkin.data.wordlist import Concept, WordList, builtin_words, read_words

PLAN = StudyPlan("translation", "ja", "fr", limit=10, shots=1)


def word_list(*rows):
    concepts = (
        Concept(
            row, {code: (word,) for code, word in zip(("fr", "en", "ja"), words, strict=True)}, {}
        )
        for row, words in enumerate(rows, start=2)
    )
    return WordList("own", ("fr", "en", "ja"), tuple(concepts))


def test_a_planted_latent_language_is_found(planted):
    plan = replace(PLAN, words=read_words(planted / "words.csv"), shots=0)
    english, japanese = (run_study(load(planted / name), plan) for name in ("en", "ja"))
    assert english.curves["en"].mean.round(1).tolist() == [0, 0, 1, 1, 0]
    assert english.curves["ja"].mean.round(1).tolist() == [0, 0, 0, 0, 1]
    assert japanese.curves["ja"].mean.round(1).tolist() == [0, 0, 1, 1, 1]
    assert english.accuracy == japanese.accuracy == 1
    assert max(curve.high.max() for curve in english.control.values()) < 0.02
    assert english.entropy.mean[0] == pytest.approx(np.log2(320))
    assert (summary_of(english).takeover_layer, summary_of(japanese).takeover_layer) == (4, 2)
    assert summary_of(english).languages["en"].middle_share > 0.99
    assert paired_difference(english, japanese, "en", "en").low[2] > 0.99


def test_gemma_passes_through_english_on_its_way_to_japanese(gemma):
    run = run_study(gemma, StudyPlan("translation", "ja", "fr", limit=8))
    english, japanese = run.curves["en"].mean, run.curves["ja"].mean
    assert english[:10].max() < 0.01
    assert english[13:17].max() > 0.05 and english[14] > 3 * japanese[14]
    assert japanese[18] > 0.1 > 10 * english[18]
    assert run.control["en"].mean.max() < english.max() / 10


def test_items_and_controls_match_the_oracle(tiny):
    run = run_study(tiny, PLAN)
    for item in run.items[::9]:
        for word in *item.words.values(), *item.control.values():
            expected = oracle.word_logprob(tiny.runner.network, item.token_ids, word.sequences)
            assert word.logprob == pytest.approx(expected, abs=2e-3)
            assert {*item.token_ids, *sum(word.sequences, ())} <= run.vocabulary.keys()


@pytest.mark.parametrize("task", ["translation", "repetition", "cloze"])
def test_a_control_is_another_row_that_the_prompt_does_not_show(task):
    plan = StudyPlan(task, "ja", "fr")
    rows = {(c.words["en"][:1], c.words["ja"][:1]) for c in builtin_words().concepts}
    controls = [plan.control_words(item) for item in plan.items()]
    for item, control in zip(plan.items(), controls, strict=True):
        assert (control["en"], control["ja"]) in rows
        assert control != item.words and control["ja"][0] not in item.prompt
    assert len({control["ja"] for control in controls}) > len(controls) / 2
    assert replace(plan, limit=1).control_words(plan.items()[0]) == controls[0]


def test_steps_hold_only_new_items_and_join_in_any_order(tiny):
    steps = list(stream_study(tiny, PLAN))
    assert [(len(s.run.items), s.done, s.total) for s in steps] == [(8, 8, 10), (2, 10, 10)]
    joined = combine([step.run for step in reversed(steps)])
    assert encode_result([joined]) == encode_result([run_study(tiny, PLAN)])


def test_first_token_scoring_drops_and_counts_ambiguous_items(tiny):
    words = word_list(("un", "tea", "tai"), ("deux", "night", "夜"), ("trois", "music", "音楽"))
    plan = replace(PLAN, words=words, shots=0, scoring="first-token", track=())
    run = run_study(tiny, plan)
    assert (run.dropped, [item.row for item in run.items]) == (1, [3, 4])
    assert run_study(tiny, replace(plan, target="en")).dropped == 0
    nothing = run_study(tiny, replace(plan, limit=1))
    assert nothing.curves == {} and "dropped every item" in nothing.notes[0]


def test_overlaps_are_recorded_by_item(tiny):
    words = word_list(("un", "tea", "team"), ("deux", "night", "夜"))
    run = run_study(tiny, replace(PLAN, words=words, shots=0))
    assert [item.overlaps for item in run.items] == [[("en", "ja")], []]


@pytest.mark.parametrize(
    "change",
    [
        {"band": "wide"},
        {"scoring": "last"},
        {"track": ("de",)},
        {"limit": 0},
        {"source": None},
        {"words": word_list(("un", "x" * 999, "夜")), "shots": 0},
    ],
)
def test_a_bad_plan_is_refused_without_a_model(change):
    with pytest.raises(InputError):
        replace(PLAN, **change).items()


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:900] + b"\0\1" + b[902:]])
def test_only_a_damaged_chunk_is_scored_again(tiny, scored, damage):
    whole = encode_result([run_study(tiny, PLAN)])
    last = min((cache_folder() / "studies").iterdir(), key=lambda path: path.stat().st_size)
    last.write_bytes(damage(last.read_bytes()))
    assert encode_result([run_study(tiny, PLAN)]) == whole
    assert len(scored) == 10 + 2


def test_work_is_reused_across_styles_but_not_weights_precision_prompts_or_words(tmp_path, scored):
    folder, plan = save_tiny_model(tmp_path / "model"), replace(PLAN, limit=2)

    def newly_scored(model, **change):
        scored.clear()
        run_study(model, replace(plan, **change))
        return len(scored)

    assert newly_scored(load(folder)) == 2
    model = load(folder)
    assert newly_scored(model, band="bootstrap", only_correct=True) == 0
    for change in {"seed": 1}, {"shots": 2}, {"synonyms": True}, {"track": ("zh",)}:
        assert newly_scored(model, **change) == 2
    assert newly_scored(model, scoring="first-token") == 2
    assert newly_scored(load(folder, dtype="bfloat16")) == 2
    del model
    assert newly_scored(load(save_tiny_model(folder, seed=1))) == 2


def test_a_full_disk_does_not_stop_the_study(tiny, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    run = run_study(tiny, PLAN)
    (note,) = run.notes
    assert len(run.items) == 10 and "No space left" in note
    assert not list((cache_folder() / "studies").iterdir())

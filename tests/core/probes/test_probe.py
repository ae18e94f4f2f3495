"""Studies, the paper and sweeps take the probe that a grid does, and record it."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.helpers import oracle
from tests.helpers.made import read_table, terminal_text
from tests.helpers.tuned import save_lens, through, translators
from thinkin.core import InputError, load, open_result, save_result
from thinkin.core.export import export
from thinkin.core.interventions.shift import Shift
from thinkin.core.probes.intervention import as_intervention
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.run import run_study

PLAN = {"task": "translation", "source": "fr", "target": "ja", "limit": 3, "shots": 1}
STUDY = ("study", *(part for key, value in PLAN.items() for part in (f"--{key}", value)))
SHIFT = "shift ja zh layer=2 strength=3 pairs=4"


@pytest.fixture
def lens(tmp_path):
    return save_lens(tmp_path / "mine", translators())


def shifted(model):
    vector = 3 * torch.from_numpy(model.language_direction("ja", "zh", pairs=4).vectors[2])
    return oracle.changing(model.runner.network, 2, lambda stream: stream + vector)


def test_a_study_through_a_lens_and_under_a_shift(thinkin, tiny, tiny_folder, lens, tmp_path):
    probe = "--lens", lens, "--intervene", SHIFT
    status, out, err = thinkin(*STUDY, *probe, "-m", tiny_folder, "-o", tmp_path / "a.json")
    assert status == 0, err
    assert "tiny · tuned (mine) lens · shift ja→zh, layer 2, ×3" in out
    (run,) = open_result(tmp_path / "a.json")
    assert (run.lens, run.shift.layer, run.shift.asked) == (
        "tuned (mine)",
        2,
        as_intervention(SHIFT).typed,
    )
    with shifted(tiny):
        oracle.assert_study_agrees(run, tiny.runner.network, lens=through(translators()))


def test_a_study_with_sublayers_holds_the_one_without(tiny):
    halves, whole = (run_study(tiny, StudyPlan(**PLAN, sublayers=on)) for on in (True, False))
    assert halves.layers.tolist() == [n / 2 for n in range(9)]
    np.testing.assert_allclose(halves.curves["ja"].mean[::2], whole.curves["ja"].mean, rtol=1e-3)


def test_each_probe_has_its_own_cache_which_goes_with_the_lenss_files(tiny, lens):
    probes = [{}, {"sublayers": True}, {"lens": lens}, {"interventions": SHIFT}]
    probes.append({"interventions": SHIFT.replace("=3", "=2")})

    def cached():
        return [run_study(tiny, StudyPlan(**PLAN, **probe)).cached for probe in probes]

    assert (cached(), cached()) == ([0] * 5, [3] * 5)
    save_lens(lens, translators(seed=1))
    assert cached() == [3, 3, 0, 3, 3]


def test_a_shift_is_measured_again_once_the_network_is_edited(tiny_folder):
    model = load(tiny_folder)
    before = model.lens("the", interventions=SHIFT)
    model.network.model.layers[0].mlp.down_proj.weight.data.zero_()
    after = model.lens("the", interventions=SHIFT)
    assert not np.allclose(before.shift.vector, after.shift.vector, atol=0.1)
    assert (before.possibly_edited, after.possibly_edited) == (False, True)
    assert ["possibly edited" in terminal_text([grid], 500) for grid in (before, after)] == [
        False,
        True,
    ]


def test_the_paper_takes_a_probe_in_every_experiment(thinkin, tiny_folder, lens, tmp_path):
    short = "--limit", 1, "--shots", 0, "--no-control", "-m", tiny_folder, "-o", tmp_path / "out"
    assert thinkin("paper", "--lens", lens, "--intervene", SHIFT, *short)[0] == 0
    results = [open_result(path) for path in (tmp_path / "out").glob("*.json")]
    assert len(results) == 5
    assert {(run.lens, run.shift.layer) for runs in results for run in runs} == {
        ("tuned (mine)", 2)
    }
    assert "tuned (mine) lens" in (tmp_path / "out" / "index.html").read_text("utf-8")


def test_a_sweep_never_mixes_probes(thinkin, tiny_folder, deeper_folder, lens, tmp_path):
    def sweep(model, settings, *options):
        text = f'pairs = [["fr", "ja"]]\nlimit = 2\nshots = 0\n{settings}\nmodels = ["{model}"]'
        (tmp_path / "sweep.toml").write_text(text)
        assert thinkin("sweep", tmp_path / "sweep.toml", "-o", tmp_path / "out", *options)[0] == 0
        return [open_result(path)[0] for path in (tmp_path / "out").glob("*/*.json")]

    assert [run.lens for run in sweep(tiny_folder, 'lens = "mine"')] == ["tuned (mine)"]
    rows = read_table(tmp_path / "out" / "translation-fr-ja" / "summary.csv")
    assert {row["probe"] for row in rows} == {"tuned (mine) lens"}
    sweep(tiny_folder, "", "--intervene", "shift ja zh pairs=2")
    both = sweep(deeper_folder, 'interventions = ["shift ja zh pairs=2"]')
    assert sorted(run.shift.layer for run in both) == [3, 5]  # two thirds of each model's depth
    assert len(sweep(deeper_folder, 'interventions = ["shift ja zh pairs=2 layer=3"]')) == 1
    assert len(list((tmp_path / "out").glob("*/earlier/*.json"))) == 1


def test_a_lenss_path_is_saved_without_the_home_folder_and_never_exported(tiny, lens, monkeypatch):
    monkeypatch.setenv("HOME", str(home := lens.parent))
    (home / "two.csv").write_text("en,fr\n" + "".join(f"cat{n},chat{n}\n" for n in range(9)))
    grid = tiny.lens("the", lens=lens, interventions=f"shift en fr pairs=2 words={home}/two.csv")
    save_result(grid, home / "a.json")
    probe = json.loads((home / "a.json").read_text())["runs"][0]["probe"]
    assert probe["lens"] == "~/mine" and "words=~/two.csv" in probe["interventions"][0]["asked"]
    for name in "a.csv", "a.svg", "a.html":
        export(grid, home / name)
        assert home.name not in Path(home, name).read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--intervene", "shove ja zh"], "no intervention 'shove'. Choose from shift"),
        (["--intervene", ""], "no intervention ''"),
        (["--intervene", "shift ja"], "needs two languages"),
        (["--intervene", "shift ja xx"], "no language 'xx'"),
        (["--intervene", "shift ja zh lair=2"], "'lair=2' does not fit shift"),
        (["--intervene", "shift ja zh source=fr"], "each of these once"),
        (["--intervene", "shift ja zh layer=two"], "Layer must be a whole number, not 'two'"),
        (["--intervene", "shift ja zh strength=nan"], "strength must be between"),
        (["--intervene", "shift 'ja zh"], "No closing quotation"),
        (["--lens", "./nowhere"], "no folder ./nowhere"),
        (["--lens", "."], "no finished lens"),
    ],
)
def test_a_bad_probe_is_refused_before_any_model_loads(thinkin, arguments, cause):
    for command in STUDY, ("lens", "x"):
        status, out, err = thinkin(*command, *arguments, "-m", "./absent")
        assert (status, out) == (2, "") and cause in err


def test_a_shift_that_does_not_fit_the_model_is_refused(tiny):
    with pytest.raises(InputError, match="no layer 9"):
        tiny.lens("the", interventions="shift ja zh layer=9 pairs=1")
    with pytest.raises(InputError, match="width 64"):
        tiny.score(["the"], {}, shift=Shift(layer=1, vector=(1.0, 2.0)))


@pytest.mark.parametrize("text", [SHIFT, "shift 'a b' zh 3 0.5 words='my list.csv'"])
def test_an_interventions_text_gives_it_back(text):
    assert as_intervention(as_intervention(text).typed) == as_intervention(text)


def test_no_result_is_saved_over_a_file_that_a_probe_names(thinkin, tiny_folder, lens, tmp_path):
    (words := tmp_path / "my words.tsv").write_text(
        "en\tfr\n" + "".join(f"a{n}\tb{n}\n" for n in range(9))
    )
    probe = "--lens", lens, "--intervene", f"shift en fr pairs=1 words='{words}'", "-m", tiny_folder
    for path in words, lens / "config.json":
        before = path.read_bytes()
        status, _, err = thinkin(*STUDY, *probe, "-o", path)
        assert (status, path.read_bytes()) == (2, before) and "is an input" in err


@pytest.mark.parametrize(
    "text", ["shift ja zh layer = 12", "shift\u3000ja\u3000zh\u3000layer＝１２"]
)
def test_an_intervention_is_the_same_however_it_is_spaced(text):
    assert as_intervention(text) == Shift(source="ja", target="zh", layer=12)

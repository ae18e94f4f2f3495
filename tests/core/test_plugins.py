"""A lens, an intervention, a kind of result or a measure is added once, and is everywhere."""

import json

import numpy as np
import pytest
import torch

from tests.helpers import oracle, toys
from tests.helpers.made import read_table, terminal_text
from thinkin.core import InputError, load, open_result, save_result
from thinkin.core.export import export
from thinkin.core.plugins import INTERVENTIONS, LENSES
from thinkin.core.results import measures
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.run import run_study
from thinkin.tui.draw.colours import Ink
from thinkin.tui.draw.inspection import Inspection

PLAN = {"task": "translation", "source": "fr", "target": "ja", "limit": 3, "shots": 1}


def mirrored(_, state):
    return state.flip(-1)


def scaling(network, start):
    def change(stream):
        return torch.cat([stream[:, :start], stream[:, start:] * 3], 1)

    return oracle.changing(network, 2, change)


def test_a_lens_from_outside_reaches_a_grid_a_study_and_every_export(registries, tiny, tmp_path):
    LENSES.add("mirror", toys.Mirror)
    network, grid = tiny.runner.network, tiny.lens("the music", lens="mirror")
    expected = oracle.logprobs(network, grid.token_ids, lens=mirrored)
    np.testing.assert_allclose(grid.top_probs, expected.exp().topk(5).values, atol=1e-4)
    assert not np.allclose(grid.top_probs, tiny.lens("the music").top_probs, atol=1e-2)

    study = run_study(tiny, StudyPlan(**PLAN, lens="mirror"))
    oracle.assert_study_agrees(study, network, lens=mirrored)
    for result in grid, study:
        for suffix in ".json", ".csv", ".svg", ".html":
            export(result, path := tmp_path / f"out{suffix}")
            assert "mirror" in path.read_text("utf-8")
        assert "tiny · mirror lens" in terminal_text([result])


def test_code_from_outside_may_have_changed_so_its_studies_are_not_cached(registries, tiny):
    LENSES.add("mirror", toys.Mirror)
    for probe in {"lens": "mirror"}, {"interventions": [toys.Scale(2)]}:
        assert [run_study(tiny, StudyPlan(**PLAN, **probe)).cached for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("path", ["packed", "cached", "plain", "hooked"])
def test_an_intervention_is_told_each_tokens_own_position(registries, tiny_folder, path):
    INTERVENTIONS.add("scale", toys.Scale)
    model, reference = load(tiny_folder), load(tiny_folder).runner.network
    model.runner.can_pack, model.runner.can_resume = path == "packed", path != "plain"
    if path == "hooked":
        model.network.model.layers[0].register_forward_hook(lambda *_: None)
    study = run_study(model, StudyPlan(**PLAN, interventions="scale 2 start=50"))
    assert min(len(item.token_ids) for item in study.items) > 50
    with scaling(reference, 50):
        oracle.assert_study_agrees(study, reference)

    # The scaling starts within the word, and the second grid reuses the first one's start.
    for prompt in "the", "the music is":
        grid = model.lens(prompt, words={"fr": "bonjour"}, interventions=["scale 2 start=8"])
        with scaling(reference, 8):
            expected = oracle.word_logprob(reference, grid.token_ids, grid.words["fr"].sequences)
        np.testing.assert_allclose(grid.words["fr"].logprob, expected, atol=2e-3)


def test_an_installed_package_adds_to_the_commands(toys_installed, thinkin, tiny, tiny_folder):
    probe = "--lens", "mirror", "--intervene", "scale 2", "-m", tiny_folder, "--json"
    status, out, err = thinkin("lens", "the music", *probe)
    assert status == 0, err
    (grid,) = json.loads(out)["runs"]
    with scaling(tiny.runner.network, 0):
        expected = oracle.logprobs(tiny.runner.network, grid["token_ids"], lens=mirrored)
    np.testing.assert_allclose(grid["entropy"], oracle.bits(expected), atol=1e-3)
    assert grid["probe"] == {"lens": "mirror", "interventions": [{"kind": "scale", "layer": 2}]}


def test_a_result_opens_where_its_lens_and_intervention_are_not_installed(
    registries, tiny, tmp_path
):
    save_result(tiny.lens("the", interventions=[toys.Scale(2, 0.5)]), tmp_path / "a.json")
    for _ in range(2):
        (grid,) = open_result(tmp_path / "a.json")
        assert "tiny · scale layer=2 factor=0.5" in terminal_text([grid])
        save_result(grid, tmp_path / "a.json")
    with pytest.raises(InputError, match=r"scale .* is not installed"):
        tiny.lens("the", interventions=grid.probe.interventions)

    INTERVENTIONS.add("scale", toys.Scale)
    (saved_again,) = open_result(tmp_path / "a.json")
    assert saved_again.probe.interventions == (toys.Scale(2, 0.5),)


def test_a_kind_of_result_from_outside_is_saved_and_exported(toys_installed, thinkin, tmp_path):
    label = "=<b>\x1b"
    norms = toys.Norms(model="m", layers=np.arange(3), label=label, lengths=np.array([1, 2.5, 7]))
    save_result(norms, saved := tmp_path / "norms.json")
    for suffix in ".csv", ".svg", ".png", ".pdf", ".html":
        assert thinkin("export", saved, "-o", saved.with_suffix(suffix)) == (0, "", "")
    rows = read_table(saved.with_suffix(".csv"))
    assert [(row["label"], row["value"]) for row in rows] == [
        ("'=<b>␛", v) for v in ("1", "2.5", "7")
    ]
    assert "<td>=&lt;b&gt;␛</td><td>7.0</td>" in saved.with_suffix(".html").read_text("utf-8")
    assert "=<b>␛      7.0" in terminal_text(open_result(saved))


def test_a_measure_that_is_declared_is_a_colouring_a_row_and_a_detail(tiny, tmp_path, monkeypatch):
    def margins(grid):
        return {"": grid.top_probs[..., 0] - grid.top_probs[..., 1]}

    margin = measures.Measure("margin", "top margin", measures.PROBABILITY, arrays=margins)
    monkeypatch.setattr(measures, "MEASURES", [*measures.MEASURES, margin])
    grid = tiny.lens("the")
    export(grid, tmp_path / "a.csv")
    found = [float(row["value"]) for row in read_table(tmp_path / "a.csv", "margin")]
    np.testing.assert_allclose(found, margins(grid)[""].ravel())
    export(grid, tmp_path / "a.html", colouring="margin")
    figure = f"top margin {found[-1]:.3f}"
    assert figure in (tmp_path / "a.html").read_text("utf-8")
    assert figure in map(str, Inspection(grid, 4, len(grid.tokens) - 1).lines(40, 30, Ink()))

"""Lenses and interventions in the app: in the Lens tab, in a study, and in a saved result."""

import numpy as np
import pytest
import torch

from tests.helpers import oracle, toys
from tests.helpers.models import save_tiny_model
from tests.helpers.tuned import save_lens, through, translators
from thinkin.core import load
from thinkin.core.engine.client import LOCAL_ENGINE
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.probe import Probe


async def test_a_study_takes_the_lens_tabs_probe_and_leads_back_to_it(explorer, tiny, tmp_path):
    lens = save_lens(tmp_path / "mine", translators())
    async with explorer((80, 24)) as app:
        await app.press("T")
        await app.answer(lens)
        await app.press("X")
        await app.answer("ja", "zh", 2, 3, "", 4)
        await app.until(lambda: app.now.probe.interventions)
        await app.press("3", "e")
        assert "shift source=ja target=zh layer=2" in app.text() and "layer=12" in app.text()
        await app.answer("translation", "fr", "ja", "", "", 3, 1)
        await app.until(app.pane.shown_runs)
        await app.settle()
        (run,) = app.pane.runs()
        assert "tuned (mine) lens · shift ja→zh" in app.text()
        vector = 3 * torch.from_numpy(tiny.language_direction("ja", "zh", pairs=4).vectors[2])
        with oracle.changing(tiny.runner.network, 2, lambda stream: stream + vector):
            oracle.assert_study_agrees(run, tiny.runner.network, lens=through(translators()))

        await app.press("1", "X", "3", "enter", "enter")
        grid = app.pane.cursor.inspection.grid
        (item,) = (item for item in run.items if item.prompt == grid.prompt)
        np.testing.assert_allclose(grid.words["ja"].logprob, item.words["ja"].logprob, atol=2e-3)


async def test_a_probe_that_is_taken_out_of_the_form_stays_out(explorer):
    async with explorer(tab="study", probe=Probe(lens="./absent")) as app:
        await app.press("e")
        assert app.app.screen._inputs["Lens"].value == "./absent"
        app.app.screen._inputs["Lens"].value = ""
        await app.answer("repetition", "", "ja", "", "", 1)
        await app.until(app.pane.shown_runs)
        await app.press("e")
        assert app.app.screen._inputs["Lens"].value == ""


async def test_an_installed_package_adds_to_the_app(toys_installed, explorer, tiny):
    async with explorer(command=LOCAL_ENGINE) as app:
        await app.press("T")
        await app.answer("mirror")
        await app.press("X", "j", "enter")
        await app.see("Multiplies the stream")
        await app.answer(3, 0.5)
        await app.see("after: scale layer=3 factor=0.5")
        await app.settle()
        grid, network = app.pane.cursor.inspection.grid, tiny.runner.network
        with oracle.changing(network, 3, lambda stream: stream / 2):
            expected = oracle.logprobs(
                network, grid.token_ids, lens=lambda _, state: state.flip(-1)
            )
        np.testing.assert_allclose(grid.entropy, oracle.bits(expected), atol=1e-3)


async def test_a_new_kind_of_result_is_viewed_and_scrolls(toys_installed, explorer):
    norms = toys.Norms(model="m", layers=np.arange(3), label="[b]x", lengths=np.array([1, 2.5, 7]))
    async with explorer((80, 12), saved=[norms]) as app:
        assert "5 Result" in app.text() and "The stream" in app.text()
        await app.press("G")
        assert "[b]x       7.0" in app.text() and "The stream" not in app.text()


async def test_a_saved_grid_under_an_intervention_is_shown_alone_and_says_so(explorer, tiny):
    grid = tiny.lens("the", words={"en": "is"}, interventions="shift ja zh pairs=1")
    async with explorer(saved=[grid]) as app:
        assert [tracker.result for tracker in app.pane.trackers()] == [grid]
        for tab in "12":
            await app.press(tab)
            assert "shift ja→zh" in app.text()


@pytest.mark.parametrize("limit", ["end", "context"])
async def test_a_stream_stops_where_the_engines_own_generation_does(
    explorer, tiny, tmp_path, limit
):
    ids = tiny.lens("the", generate=3).token_ids
    change = {"eos_token_id": ids[-1]} if limit == "end" else {"max_position_embeddings": 30}
    folder = save_tiny_model(tmp_path / "model", **change)
    expected = load(folder).lens("the", generate=99)
    assert expected.generated == (3 if limit == "end" else 33 - len(ids))
    async with explorer(model=ModelSpec(str(folder)), prompt="the", words={}) as app:
        await app.press("greater_than_sign")
        await app.until(lambda: not app.pane.generation._wanted)
        assert app.grid.token_ids == expected.token_ids and "limit" not in app.text()

import numpy as np

from thinkin.core import load, open_result
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.run import run_study


def specs(*names):
    return tuple(ModelSpec(str(name)) for name in names)


async def test_a_failing_model_explains_itself_while_the_rest_go_on(
    explorer, tiny_folder, deeper_folder
):
    models = specs(tiny_folder, "/no/such/model", deeper_folder)
    async with explorer((150, 40), tab="compare", compared=models) as app:
        assert "There is no folder /no/such/model" in app.text()
        for tracker, folder in zip(
            app.pane.trackers()[::2], (tiny_folder, deeper_folder), strict=True
        ):
            expected = load(folder).score([app.now.prompt], {"ja": ["夜"]}).logprob["ja"][0]
            np.testing.assert_allclose(
                tracker.partial.grid.words["ja"].logprob, expected, atol=1e-3
            )
        assert app.text().count("peak layer") == 2
        await app.press("right", "right", "down", "enter")
        assert (app.now.tab, app.now.model, app.pane.cursor.inspection.row) == (
            "lens",
            models[2],
            6,
        )


async def test_without_words_compare_charts_the_language_map(explorer, tiny_folder):
    async with explorer(tab="compare", compared=specs(tiny_folder), words={}) as app:
        assert list(app.grid.languages) == ["en", "fr", "ja", "zh", "other"]
        assert "other" in app.text()


async def test_picker_shows_facts_and_switches_to_8_bit(explorer, deeper_folder):
    async with explorer() as app:
        await app.press("m")
        await app.see("downloaded")
        await app.see("29.1 GB")
        await app.press("8")
        await app.see("15.9 GB")
        await app.press("slash")
        await app.answer(deeper_folder)
        await app.press("enter")
        assert (app.grid.model, app.grid.quantize) == (str(deeper_folder), "8bit")


async def test_a_preset_opens_in_compare(explorer):
    async with explorer(compared=()) as app:
        await app.press("m", "g", "enter")
        assert app.now.tab == "compare"
        assert [spec.quantize for spec in app.now.compared] == ["8bit"] * 3
        assert "Swallow-13b-hf" in app.text()


async def test_a_study_leads_from_curves_to_items_to_a_heatmap(
    explorer, tiny, tiny_folder, deeper_folder, tmp_path
):
    async with explorer(tab="study", studied=specs(tiny_folder, deeper_folder)) as app:
        await app.press("e")
        await app.answer("translation", "French", "xx")
        await app.see("no language 'xx'")
        await app.answer("translation", "French", "ja", "en", "", 10)
        await app.until(lambda: len(app.pane.shown_runs()) == 2)
        await app.settle()
        expected = run_study(tiny, StudyPlan("translation", "ja", "fr", ("en",), limit=10))
        np.testing.assert_allclose(app.pane.runs()[0].curves["ja"].high, expected.curves["ja"].high)
        assert app.text().count("n = 10 ") == 2

        for title in "entropy", "from the target", "first model":
            await app.press("c")
            assert title in app.text()
        await app.press("f", "i", "f", "s")
        await app.answer(tmp_path / "study.json")
        await app.until(lambda: app.app.screen is app.main)
        assert [run.band for run in open_result(tmp_path / "study.json")] == ["bootstrap"] * 2

        await app.press("left", "enter", "enter")
        best = max(expected.items, key=lambda item: item.words["en"].logprob[-1])
        assert (app.now.tab, app.grid.prompt) == ("lens", best.prompt)
        np.testing.assert_allclose(
            app.grid.words["en"].logprob, best.words["en"].logprob, atol=1e-3
        )


async def test_paired_differences_are_worked_out_once_and_follow_the_band(
    explorer, tiny, monkeypatch
):
    run, asked = run_study(tiny, StudyPlan("translation", "ja", "fr", ("en",), limit=6)), []

    def noted(first, *_):
        asked.append(first.band)
        return f"{first.band} difference"

    monkeypatch.setattr("thinkin.tui.panes.study.difference_text", noted)
    async with explorer(saved=[run]) as app:
        await app.press("c", "c", "down", "down", "up")
        assert "gaussian difference" in app.text()
        await app.press("i", "down")
        assert "bootstrap difference" in app.text()
    assert asked == ["gaussian", "bootstrap"]


async def test_the_lens_answers_in_the_middle_of_a_study(explorer):
    async with explorer(tab="study") as app:
        await app.pilot.press("e", "enter")
        await app.until(lambda: app.pane.shown_runs())
        study = app.pane
        await app.press("1", "e", "x", "escape")
        assert app.grid.prompt.endswith("x")
        await app.press("3")
        rows = [item.row for item in study.runs()[0].items]
        assert len(rows) == len(set(rows)) >= 150


async def test_a_saved_result_opens_with_no_engine(explorer, tiny):
    grids = [tiny.lens(prompt, words={"en": "night"}) for prompt in ("one", "two")]
    async with explorer(saved=grids) as app:
        await app.press("j", "right_square_bracket", "p", "2")
        assert app.grid is grids[1]
        assert any("needs the model" in notice for notice in app.notices())
        assert app.context.engine.process is None
        await app.press("1", "r", "p")
        assert len(app.grid.pins) == 1


async def test_a_partial_comparison_is_saved_beside_a_whole_one(
    explorer, tiny_folder, deeper_folder, tmp_path
):
    saved, (first, second) = (
        tmp_path / "a.json",
        map(ModelSpec, map(str, (tiny_folder, deeper_folder))),
    )
    async with explorer(tab="compare", compared=(first, second)) as app:
        await app.press("s")
        await app.answer(saved)
        await app.until(lambda: app.app.screen is app.main)
        app.context.update(compared=(first, ModelSpec("./absent")))
        await app.settle()
        await app.press("s")
        await app.see("Only 1 of")
        await app.answer(saved)
        await app.see("Press Enter again")
        await app.answer(saved)
        await app.until((tmp_path / "a.partial.json").exists)
    assert [len(open_result(path)) for path in (saved, tmp_path / "a.partial.json")] == [2, 1]

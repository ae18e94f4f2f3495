import json

import numpy as np
import pytest
from rich.cells import cell_len
from textual import events

from thinkin.core import open_result
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.support.text import token_label


def assert_same_grid(shown, expected):
    assert shown.token_ids == expected.token_ids
    np.testing.assert_allclose(shown.top_probs, expected.top_probs, atol=1e-4)
    np.testing.assert_allclose(shown.entropy, expected.entropy, atol=1e-3)


async def test_opens_on_the_last_cell_with_the_models_numbers(explorer, tiny):
    async with explorer() as app:
        expected = tiny.lens(app.now.prompt, 8, words=app.now.words)
        assert_same_grid(app.grid, expected)
        assert "Layer 4 after ␣" in app.text()
        assert f"{expected.top_probs[-1, -1, 0]:.3f}" in app.text()
        assert f"entropy {expected.entropy[-1, -1]:.2f}" in app.text()
        await app.press("j", "h", "left")
        assert (app.pane.cursor.inspection.row, app.pane.cursor.inspection.position) == (
            3,
            len(expected.tokens) - 3,
        )
        assert f"entropy {expected.entropy[3, -3]:.2f}" in app.text()


async def test_typing_updates_the_grid_and_letters_are_not_commands(explorer, tiny):
    async with explorer() as app:
        await app.press("e", *"q2m", "enter", "日", "space")
        assert app.now.prompt == "the music in 日本語: q2m\n日 "
        assert "日␣" in app.text()
        await app.press("escape")
        assert_same_grid(app.grid, tiny.lens(app.now.prompt, 8))


async def test_pasted_control_characters_stay_in_the_prompt_and_off_the_screen(explorer):
    async with explorer(prompt="a\r\x0cb\u2028") as app:
        app.app.post_message(events.Paste("[/INST] [b]\x1b[2J\r\nx"))
        await app.until(lambda: app.now.prompt.endswith("x"))
        await app.press("escape")
        assert app.grid.prompt == "a\r\x0cb\u2028[/INST] [b]\x1b[2J\nx"
        assert "[/INST] [b]␛[2J" in app.text()
        assert not set(app.text()) & set("\x1b\r\x0c\u2028")


@pytest.mark.parametrize("size", [(80, 24), (120, 36), (200, 60), (20, 5)])
async def test_every_tab_fills_every_line_exactly(explorer, tiny_folder, size):
    prompt = "音楽 é e\u0301 👩‍👩‍👧 שלום\t\n中文 "
    async with explorer(size, prompt=prompt, compared=(ModelSpec(str(tiny_folder)),)) as app:
        for keys in ["1"], ["o"], ["o", "z"], ["z"], ["z", "2"], ["3"], ["4"], ["f1"]:
            await app.press(*keys)
            assert {cell_len(line) for line in app.text().split("\n")} == {size[0]}


async def test_pins_colours_and_what_each_part_of_a_block_adds(explorer, tiny):
    async with explorer() as app:
        await app.press("J", "p")
        token = int(app.grid.top_ids[-1, -1, 1])
        assert list(app.grid.pins) == [token]
        assert "#2" in app.text()
        await app.press("c", "G", "up", "enter")
        assert f"rank of {token_label(app.grid.vocabulary[token])}" in app.text()
        await app.press("A")
        track = tiny.lens(app.now.prompt, pins=[token], sublayers=True).pins[token].logprob[:, -1]
        assert f"attn {track[-2] - track[-3]:+.2f} MLP {track[-1] - track[-2]:+.2f}" in app.text()
        await app.press("P")
        assert not app.grid.pins


async def test_language_colouring_computes_the_map(explorer):
    async with explorer(words={}) as app:
        await app.press("c", "G", "enter")
        np.testing.assert_allclose(sum(app.grid.languages.values()), 1, atol=1e-4)
        assert "leading language" in app.text()
        assert "Languages here" in app.text()


async def test_find_settle_and_layer_range(explorer):
    async with explorer() as app:
        await app.press("R")
        await app.answer("9-2")
        assert "Give layers from 0 to 4" in app.text()
        await app.answer("3-4")
        await app.press("G")
        assert app.pane.cursor.inspection.row == 3

        sought = next(t for t in app.grid.top_ids[1].ravel() if app.grid.vocabulary[t].isalpha())
        await app.press("slash")
        await app.answer(app.grid.vocabulary[sought])
        visited = set()
        for _ in range(int((app.grid.top_ids == sought).sum()) * 3):
            cell = app.pane.cursor.inspection
            found = app.grid.vocabulary[cell.token].strip().casefold()
            assert found == app.grid.vocabulary[sought].casefold()
            visited.add((cell.row, cell.position))
            app.pane.action_match(1)
        assert visited >= set(map(tuple, np.argwhere((app.grid.top_ids == sought).any(2))))

        await app.press("f")
        cell = app.pane.cursor.inspection
        top = app.grid.top_ids[:, cell.position, 0]
        assert (top[cell.row :] == top[-1]).all()
        assert cell.row == 0 or top[cell.row - 1] != top[-1]


async def test_a_word_of_the_list_brings_its_translations(explorer):
    async with explorer() as app:
        await app.press("w")
        await app.answer("musique")
        assert app.grid.words["ja"].text == "音楽"
        await app.press("w")
        await app.answer("en=ice cream|gelato, ja=")
        assert "LANG=TEXT" in app.text()
        await app.answer("en=ice cream|gelato, ja=氷")
        assert app.grid.words["en"].synonyms == ("gelato",)


async def test_generation_follows_the_top_token_and_can_be_undone(explorer, tiny):
    async with explorer() as app:
        start = app.grid.token_ids
        await app.press("space", "space", "space")
        assert app.grid.token_ids == tiny.lens(app.now.prompt, generate=3).token_ids
        await app.press("u", "u", "u")
        second = int(app.grid.top_ids[-1, -1, 1])
        await app.press("J", "a")
        assert app.grid.token_ids == [*start, second]
        app.pane.action_stream()
        await app.until(lambda: len(app.now.continuation) > 5)
        await app.press("escape")
        assert app.grid.generated == len(app.now.continuation)


async def test_chat_template(explorer):
    async with explorer(prompt="hi") as app:
        await app.press("t")
        assert app.grid.prompt == "[INST] hi [/INST]"
        assert "chat template" in app.text()


async def test_shift_shows_before_and_after(explorer, tiny):
    async with explorer() as app:
        await app.press("X")
        await app.answer("ja", "xx")
        await app.see("no language 'xx'")
        await app.answer("ja", "zh", 2, 3, 8)
        await app.until(lambda: any("dimensions hold" in notice for notice in app.notices()))
        await app.settle()
        before, after = (tracker.partial.grid for tracker in app.pane.trackers())
        shift = tiny.language_direction("ja", "zh").shift(2, 3, 8)
        assert_same_grid(after, tiny.lens(app.now.prompt, 8, shift=shift))
        assert_same_grid(before, tiny.lens(app.now.prompt, 8))
        assert "after: shift ja→zh" in app.text()
        assert "dotted: before" in app.text()


async def test_two_models_line_up_by_relative_depth(explorer, deeper_folder):
    async with explorer(beside=ModelSpec(str(deeper_folder))) as app:
        await app.press("j", "j", "j", "j")
        assert app.pane.cursor.inspection.row == 2
        await app.press("tab")
        assert (app.pane.cursor.inspection.row, len(app.pane.cursor.inspection.grid.layers)) == (
            3,
            8,
        )
        await app.press("v")
        assert len(app.pane.trackers()) == 1


async def test_mouse(explorer):
    async with explorer() as app:
        await app.pilot.click("#first", offset=(5 + 2 * 10, 3))
        await app.pilot.click("Inspector", offset=(8, 4))
        cell = app.pane.cursor.inspection
        assert (cell.row, cell.position, cell.selected) == (
            2,
            2 + app.main.query_one("#first")._left,
            2,
        )
        await app.pilot.click("TopBar", offset=(32, 0))
        assert app.now.tab == "prompts"


async def test_save_export_and_copy(explorer, tmp_path):
    target = tmp_path / "[b]grid.json"
    target.write_text("precious")
    async with explorer() as app:
        await app.press("s")
        await app.answer(target)
        assert "exists" in app.text()
        assert target.read_text() == "precious"
        await app.press("enter")
        await app.until(lambda: app.app.screen is app.main)
        assert_same_grid(open_result(target)[0], app.grid)
        assert json.loads(target.read_text())["format"] == 1

        await app.press("y", "s")
        await app.answer(tmp_path / "cell.txt")
        await app.until(lambda: app.app.screen is app.main)
        assert (tmp_path / "cell.txt").read_text() == app.app.clipboard
        assert f"\t{app.grid.top_ids[-1, -1, 0]}\t" in app.app.clipboard

        await app.press("s")
        await app.answer("/dev/full/x.csv")
        await app.see("Cannot write")


async def test_a_prompt_that_is_too_long_is_refused_and_its_old_grid_goes(explorer):
    async with explorer() as app:
        app.context.update(prompt="x" * 5000)
        await app.settle()
        assert "limit for this model is 4,096" in app.text()
        assert app.pane.cursor.tracker.partial is None


async def test_palette_and_help_offer_what_the_footer_does_not(explorer):
    async with explorer((120, 120)) as app:
        await app.press("question_mark")
        assert "Read through another lens" in app.text()
        await app.press("escape", "ctrl+p", *"overview")
        await app.see("Colour-only overview")
        await app.until(lambda: "Edit the prompt" not in app.text())
        await app.press("enter")
        await app.until(lambda: app.now.overview)


async def test_a_tuned_lens_is_trained_and_then_read_through(explorer, tiny, tmp_path):
    (tmp_path / "text.txt").write_text(
        "".join(f"{n * n} is the square of {n}. " for n in range(200))
    )
    async with explorer() as app:
        await app.press("F")
        await app.answer(tmp_path / "text.txt", tmp_path / "lens")
        assert any("held-out" in notice for notice in app.notices())
        await app.press("T")
        await app.answer(tmp_path / "lens")
        assert_same_grid(app.grid, tiny.lens(app.now.prompt, 8, tuned_lens=tmp_path / "lens"))
        assert "tuned (lens) lens" in app.text()

import json

from thinkin.data.prompts import PromptEntry, read_prompts
from thinkin.tui.state import library
from thinkin.tui.state.search import PromptIndex


async def test_search_ranks_the_row_then_the_examples_then_scattered_letters():
    entries = [
        PromptEntry("r x e x v x e", {}, "a"),
        PromptEntry("rêve\nlast line", {}, "a"),
        PromptEntry("nothing", {}, "a"),
        PromptEntry("un RÊVE", {}, "a"),
    ]
    index = PromptIndex(entries)
    assert await index.search("reve") == ([entries[3]], [entries[1]], [entries[0]])
    assert await index.search("] ^ \\") == ([], [], [])


async def test_opening_brings_the_words_and_the_next_prompt_is_computed_ahead(explorer):
    async with explorer(tab="prompts") as app:
        await app.press("slash", *"nuit 日本語", "enter")
        await app.until(lambda: app.now.tab == "lens")
        await app.settle()
        assert app.grid.prompt.endswith('Français: "nuit" - 日本語: "')
        assert app.grid.words["ja"].text == "夜"

        following = app.context.playlist.entries[1].text
        await app.until(
            lambda: any(query.prompt == following for *_, query in app.context.models.grids)
        )
        app.pane.action_step(1)
        assert app.pane.cursor.tracker.complete
        assert app.grid.prompt == following
        assert library.history()[0].text == "the music in 日本語: "


async def test_bookmarks_keep_their_notes(explorer):
    async with explorer() as app:
        await app.press("b")
        await app.answer("[red]odd at layer 3")
        await app.press("4")
        await app.see("[red]odd at layer 3")
        await app.press("x")
        assert library.bookmarks() == []
        assert library.history()[0].words == app.now.words


async def test_own_files_are_listed_and_a_selection_can_be_saved(explorer, tmp_path):
    own = tmp_path / "own.jsonl"
    own.write_text("\n".join(json.dumps({"prompt": f"zebra {n} "}) for n in range(3000)))
    async with explorer(tab="prompts", prompt_files=(str(tmp_path / "gone.txt"),)) as app:
        await app.until(lambda: any("gone.txt" in notice for notice in app.notices()))
        await app.press("o")
        await app.answer(own)
        await app.see("own.jsonl")
        await app.press("slash", *"zebra 2999", "escape")
        await app.until(lambda: len(app.pane._rows.items) < 5)
        await app.press("s")
        await app.answer(tmp_path / "some.jsonl")
        await app.until(lambda: app.app.screen is app.main)
        assert read_prompts(tmp_path / "some.jsonl")[0].text == "zebra 2999 "


async def test_a_file_that_cannot_be_read_stays_until_it_is_removed(explorer, tmp_path):
    late, gone = tmp_path / "late.txt", "~nobody-at-all/gone.txt"
    async with explorer(tab="prompts", prompt_files=(str(late), gone)) as app:
        await app.until(lambda: "gone.txt" in app.pane._catalogue.groups)
        late.write_text("zebra\n")
        await app.press("r")
        await app.see("zebra")
        await app.press("end")
        await app.see("Nothing matches")
        await app.press("x")
        assert app.now.prompt_files == (str(late),)


async def test_of_two_files_with_one_name_only_the_selected_is_removed(explorer, tmp_path):
    files = [tmp_path / animal / "prompts.txt" for animal in ("okapi", "zebra")]
    for file in files:
        file.parent.mkdir()
        file.write_text(f"{file.parent.name}\n")
    async with explorer(tab="prompts", prompt_files=tuple(map(str, files))) as app:
        await app.see("zebra")
        await app.press("slash", *"zebra", "escape")
        await app.until(lambda: app.pane._rows.current.text == "zebra")
        await app.press("x")
        assert app.now.prompt_files == (str(files[0]),)


async def test_a_file_in_a_code_page_needs_its_encoding_once(explorer, tmp_path):
    old = tmp_path / "old.txt"
    old.write_text("日本の首都はどこですか。\n今日はとてもいい天気ですね。\n", encoding="cp932")
    async with explorer(tab="prompts") as app:
        await app.press("o")
        await app.answer(old)
        await app.see("is not UTF-8")
        await app.answer(old, "cp932")
        await app.see("日本の首都")
        kept = app.now
    async with explorer(workspace=kept) as app:
        await app.see("日本の首都")


async def test_saving_never_replaces_a_file_of_prompts(explorer, tmp_path):
    (mine := tmp_path / "mine.jsonl").write_text('"my prompt"\n')
    async with explorer(tab="prompts", prompt_files=(str(mine),)) as app:
        await app.see("my prompt")
        await app.press("s")
        await app.answer(mine)
        await app.answer(mine)
        await app.see("would be destroyed")
    assert mine.read_text() == '"my prompt"\n'

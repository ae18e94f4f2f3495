import asyncio
import random
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest
from textual import events
from textual.geometry import Size
from textual.keys import _character_to_key

from thinkin.core.engine import client
from thinkin.core.engine.client import Link
from thinkin.core.spec import ModelSpec


def kill_engines(engine_server):
    for process in engine_server[0].children():
        process.kill()


@pytest.mark.parametrize("stage", ["load", "grid"])
async def test_the_engine_is_killed(explorer, engine_server, deeper_folder, stage):
    async with explorer() as app:
        if stage == "load":
            app.context.update(model=ModelSpec(str(deeper_folder)))
        else:
            app.context.update(prompt="xy" * 2000)
            await app.until(lambda: app.pane.feed.current)
        kill_engines(engine_server)
        await app.see("The engine was killed")
        await app.press("j", "r")
        assert app.pane.feed.complete


async def test_the_engine_is_killed_in_a_study_and_finished_items_stay(explorer, engine_server):
    async with explorer(tab="study") as app:
        await app.pilot.press("e", "enter")
        await app.until(lambda: app.pane.shown_runs())
        kill_engines(engine_server)
        await app.see("The engine was killed")
        early = app.pane.shown_runs()[0].items
        await app.press("r")
        whole = app.pane.runs()[0].items
        assert len(whole) > len(early) > 0
        np.testing.assert_array_equal(whole[0].entropy, early[0].entropy)


async def test_escape_cancels_a_load_by_ending_the_engine(explorer, deeper_folder):
    async with explorer() as app:
        process = psutil.Process(app.context.engine.process.pid)
        app.context.update(model=ModelSpec(str(deeper_folder)))
        app.main.action_escape()
        await app.see("Cancelled")
        await app.until(lambda: not process.is_running())
        await app.press("r")
        assert len(app.grid.layers) == 8


async def test_escape_cancels_a_grid_and_keeps_the_model(explorer):
    async with explorer() as app:
        process = app.context.engine.process
        app.context.update(prompt="xy" * 2000)
        app.main.action_escape()
        await app.see("Cancelled")
        await app.press("r")
        assert app.pane.feed.complete
        assert app.context.engine.process is process


def script(code):
    return [sys.executable, "-c", f"import sys, time; say = lambda t: print(t, flush=True); {code}"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["no-such-program"], "Cannot run no-such-program"),
        (script("say('job 7 is queued \\x1b[31m'); time.sleep(60)"), "job 7 is queued ␛[31m"),
        (script("sys.exit('thinkin: command not found')"), "thinkin: command not found"),
        (script("say('thinkin-engine 99 9.0'); time.sleep(60)"), "9.0 with protocol 99"),
        (script("say('thinkin-engine 1 0.1\\r'); time.sleep(60)"), "opens a terminal"),
        (script("say('thinkin-engine 1 0.1\\n\\0\\0\\0\\2ab'); time.sleep(60)"), "garbled"),
        (script("say('thinkin-engine 1 0.1'); time.sleep(60)"), "gone silent"),
    ],
)
async def test_each_way_that_via_goes_wrong_is_named(explorer, monkeypatch, command, expected):
    monkeypatch.setattr(client, "_SILENT_SECONDS", 0.3)
    async with explorer((200, 30), command=command) as app:
        await app.see(expected)


async def test_a_banner_before_the_engine_is_skipped(explorer, engine_server):
    command = ["sh", "-c", 'head -c 99999 /dev/zero; printf "Welcome"; exec "$@"', "sh"]
    async with explorer(command=[*command, *engine_server[1]]) as app:
        await app.settle()
        assert app.context.engine.link is Link.READY
        assert app.pane.feed.complete


async def test_a_storm_ends_on_the_right_grid_with_memory_flat(
    explorer, engine_server, tiny, tiny_folder, deeper_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    models = [ModelSpec(str(tiny_folder)), ModelSpec(str(deeper_folder))]
    # Left out: quitting, $EDITOR, and the dialogs that would reach for other models or files.
    keys = [*"12411hjklHLgG0$][tJKpPnNfo+-zauAyrbwcR/?BD", "space", "tab", "enter", "escape"]
    async with explorer(compared=tuple(models)) as app:

        def memory():
            return psutil.Process().memory_info().rss + sum(
                engine.memory_info().rss for engine in engine_server[0].children()
            )

        # The first 2,000 fill the caches. Their peak counts, since Esc may have ended the engine.
        warm = 0
        for step in range(4000):
            chance = draw.random()
            if step <= 2000 and step % 50 == 0:
                with suppress(psutil.NoSuchProcess):
                    warm = max(warm, memory())
            if chance < 0.01:
                size = Size(draw.randrange(20, 160), draw.randrange(5, 50))
                app.app.post_message(events.Resize(size, size))
            elif chance < 0.03:
                app.context.update(model=draw.choice(models), beside=draw.choice([None, *models]))
            elif chance < 0.12:
                app.context.update(
                    prompt=app.now.prompt[: draw.randrange(40)] + draw.choice("a 夜\n")
                )
            else:
                key = draw.choice(
                    ["escape"] if app.app.screen is not app.main and chance < 0.5 else keys
                )
                name = _character_to_key(key) if len(key) == 1 else key
                app.app.post_message(events.Key(name, key if len(key) == 1 else None))
            await asyncio.sleep(0)
            if step % 20 == 0:
                await app.pilot.pause(0)

        await app.press("escape", "escape", "escape", "1")
        app.context.update(model=models[0], beside=None, prompt=app.now.prompt + "end", chat=False)
        await app.press("r")
        expected = tiny.lens(app.now.prompt, 8, sublayers=app.now.sublayers)
        np.testing.assert_allclose(app.grid.top_probs, expected.top_probs, atol=1e-4)
        assert memory() - warm < 150e6

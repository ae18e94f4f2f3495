"""Random keys, edits, resizes and model switches, faster than the app can answer them."""

import asyncio
import gc
import random
import tracemalloc

import numpy as np
import pytest
from textual import events
from textual.geometry import Size
from textual.keys import _character_to_key

from thinkin.core.hub.spec import ModelSpec

# Left out: quitting, $EDITOR, and the dialogs that would reach for other models or files.
KEYS = [*"124115hjklHLgG0$][tJKpPnNfo+-zauAyrbwcR/?BD", "space", "tab", "enter", "escape"]


@pytest.fixture
def models(tiny_folder, deeper_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ModelSpec(str(tiny_folder)), ModelSpec(str(deeper_folder))


async def storm(app, models, draw, count):
    for step in range(count):
        chance = draw.random()
        if chance < 0.01:
            size = Size(draw.randrange(20, 160), draw.randrange(5, 50))
            app.app.post_message(events.Resize(size, size))
        elif chance < 0.03:
            app.context.update(model=draw.choice(models), beside=draw.choice([None, *models]))
        elif chance < 0.12:
            app.context.update(prompt=app.now.prompt[: draw.randrange(40)] + draw.choice("a 夜\n"))
        else:
            leaves_dialog = app.app.screen is not app.main and chance < 0.5
            key = "escape" if leaves_dialog else draw.choice(KEYS)
            name = _character_to_key(key) if len(key) == 1 else key
            app.app.post_message(events.Key(name, key if len(key) == 1 else None))
        await asyncio.sleep(0)
        if step % 20 == 0:
            await app.pilot.pause(0)


async def assert_the_right_grid_comes(app, spec, model):
    await app.press("escape", "escape", "escape", "1")
    app.context.update(model=spec, beside=None, prompt=app.now.prompt + "end", chat=False)
    await app.press("r")
    expected = model.lens(app.now.prompt, 8, sublayers=app.now.probe.sublayers)
    np.testing.assert_allclose(app.grid.top_probs, expected.top_probs, atol=1e-4)


async def test_a_storm_ends_on_the_right_grid_with_memory_flat(
    explorer, engine_server, tiny, models
):
    draw = random.Random(0)
    # With both models loaded Esc never ends the engine, so one process is measured throughout.
    async with explorer(compared=models, beside=models[1]) as app:
        await app.until(lambda: len(engine_server[0].children()) == 1)
        (engine,) = engine_server[0].children()
        await storm(app, models, draw, 2000)  # fills the caches
        warm = engine.memory_info().rss
        # The app shares this process with earlier tests, whose freed memory would hide a leak.
        tracemalloc.start()
        try:
            await storm(app, models, draw, 2000)
            gc.collect()
            kept_by_app, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        await assert_the_right_grid_comes(app, models[0], tiny)
        assert engine_server[0].children() == [engine]
        assert kept_by_app < 40e6
        assert engine.memory_info().rss - warm < 100e6


async def test_a_storm_with_engine_restarts_leaves_one_engine(
    explorer, engine_server, tiny, models
):
    draw = random.Random(0)
    async with explorer(compared=models) as app:
        for _ in range(10):
            app.main._restart_engine()
            app.context.update(model=draw.choice(models))
            await storm(app, models, draw, 40)
        await assert_the_right_grid_comes(app, models[0], tiny)
        await app.until(lambda: len(engine_server[0].children()) == 1)

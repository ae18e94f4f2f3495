"""The engine behind a launcher that buffers lines and starts several tasks."""

import asyncio
import sys
from pathlib import Path

import pytest

from thinkin.core.engine.client import LOCAL_ENGINE, Engine
from thinkin.core.engine.messages import Failed, Job, LensTask
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.partial import PartialGrid

RELAY = sys.executable, str(Path(__file__).parents[1] / "helpers" / "line_relay.py")


async def replies_from(command, folder):
    engine = Engine(command)
    try:
        async with asyncio.timeout(90):
            with engine.call(Job(ModelSpec(str(folder)), LensTask(LensQuery("music")))) as call:
                return [reply async for reply in call]
    finally:
        await engine.close()


@pytest.mark.parametrize("launcher", [(*RELAY, "3", ""), ()], ids=["three tasks", "inside a task"])
async def test_one_engine_answers(tiny_folder, tiny, monkeypatch, launcher):
    monkeypatch.setenv("SLURM_PROCID", "2")  # the app may itself be a task
    replies = await replies_from((*launcher, *LOCAL_ENGINE), tiny_folder)
    (answer,) = (reply for reply in replies if isinstance(reply, PartialGrid | Failed))
    assert (answer.grid.top_ids == tiny.lens("music").top_ids).all()


async def test_labelled_lines_are_explained(tiny_folder):
    (failure,) = await replies_from((*RELAY, "1", "0: ", *LOCAL_ENGINE), tiny_folder)
    assert "--label" in failure.message

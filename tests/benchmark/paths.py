"""Times the other paths, at the usual size and at ten times that."""

import asyncio
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmark.race import fresh_prompt
from tests.helpers.models import GPT2, SMOLLM
from tests.helpers.pty_session import PtySession
from tests.helpers.terminal import THINKIN
from thinkin.core import load, open_result, save_result
from thinkin.core.export import export
from thinkin.data.prompts import PromptEntry, task_prompts
from thinkin.tui.state.search import PromptIndex


def _seconds(work, *arguments, **keywords):
    """The median of three runs, or one run if it is long."""
    times = []
    while len(times) < 3 and not (times and times[0] > 30):
        began = time.perf_counter()
        work(*arguments, **keywords)
        times.append(time.perf_counter() - began)
    return median(times)


def _command(*arguments):
    return _seconds(_run_afresh, arguments)


def _run_afresh(arguments):
    with tempfile.TemporaryDirectory() as cache:  # so that no study is resumed
        env = os.environ | {"THINKIN_CACHE": cache}
        subprocess.run([THINKIN, *map(str, arguments)], check=True, capture_output=True, env=env)


def _view(path):
    with PtySession(THINKIN, "view", path) as session:
        session.until("Layer 30 after")
        return time.perf_counter() - session.started


def _search(count):
    items = task_prompts()
    index = PromptIndex(
        [PromptEntry(f"{items[n % len(items)].text}{n}", {}, "") for n in range(count)]
    )
    asyncio.run(index.prepare())
    queries = iter(("musiq", "livre", "montagn"))
    return _seconds(lambda: asyncio.run(index.search(next(queries))))


def _row(name, *seconds):
    cells = (f"{value:.2g} s" if value < 10 else f"{value:.0f} s" for value in seconds)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def run():
    model = load(SMOLLM, dtype="float32", device="cpu")
    print("\n| Path | Usual | Ten times |\n|---|---|---|")
    _row("Switch to another model: GPT-2, SmolLM2", *(_seconds(load, m) for m in (GPT2, SMOLLM)))
    prompts = [fresh_prompt(model.tokenizer, length)["prompt"] for length in (200, 2000)]
    _row(
        "`thinkin lens` with its start: 200, 2,000 tokens",
        *(_command("lens", "--", p) for p in prompts),
    )
    grids = [model.lens(prompt) for prompt in prompts]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{len(grid.tokens)}.json" for grid in grids]
        _row(
            "Save those grids",
            *(_seconds(save_result, [g], f) for g, f in zip(grids, files, strict=True)),
        )
        _row("Open them", *(_seconds(open_result, file) for file in files))
        _row("`thinkin view`, to the first cells", *map(_view, files))
        export(grids[:1], Path(folder) / "warm.png")
        for suffix in "csv", "png", "html":
            _row(
                f"Export {suffix}",
                *(_seconds(export, [g], f"{folder}/out.{suffix}") for g in grids),
            )
        _row("Search 10,000 and 100,000 prompts", *map(_search, (10_000, 100_000)))
        study = "study", "--task", "translation", "--source", "fr", "--target", "ja", "--limit"
        _row("`thinkin study`: 20 items, and all", *(_command(*study, n) for n in (20, 200)))
        _row(
            "`thinkin paper`: 4, 40 items",
            *(_command("paper", "-m", SMOLLM, "-o", folder, "--limit", n) for n in (4, 40)),
        )

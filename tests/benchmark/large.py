"""The benchmark on a checkpoint of Llama 2 13B's shape. It downloads nothing, and needs no GPU.

The contenders do not fit in memory together. Each has a process and the machine to itself in turn,
starts with the files out of the page cache, and gets the same inputs.
"""

import os
import sys
import threading
import time
from functools import partial
from statistics import median

import numpy as np
import psutil
import torch
from safetensors import safe_open

from tests.benchmark.race import fresh_prompt, fresh_study, process_of
from thinkin.core.model.tokenizer import Tokenizer

_FIRST = "process start to the first heatmap"
_STUDY_ITEMS = 4
_TOLERANCES = {"cpu": 1e-3, "cuda": 0.1}
"""In nats, and so as a part of each probability. A GPU computes in float16."""


def _groups(device):
    """Each table's contenders, as (tool, settings). The first is thinkin, as it is by default."""
    # Of its three types, bitsandbytes runs fastest on a CPU in bfloat16.
    half = "bfloat16" if device == "cpu" else "float16"
    ours, hooks = {"device": device, "dtype": None}, {"device": device, "dtype": half}
    eight_bit = {
        "thinkin": ("thinkin", ours | {"quantize": "8bit"}),
        "bitsandbytes": ("hooks", hooks | {"quantize": "8bit"}),
    }
    if device == "cpu":
        return {"8-bit": eight_bit}
    float16 = {"float16 hooks": ("hooks", hooks)}
    return {"8-bit": eight_bit | float16, "float16": {"thinkin": ("thinkin", ours)} | float16}


def _with_one_more_token(tokenizer):
    while True:
        longer = fresh_prompt(tokenizer, 16)
        start = longer["prompt"].removesuffix(tokenizer.decode(longer["ids"][-1:]))
        if tokenizer.encode_prompt(start) == longer["ids"][:-1]:
            return {"prompt": start, "ids": longer["ids"][:-1]}, longer


def _schedule(tokenizer, rounds):
    """(row, job, arguments) in order. The first heatmap is also the warm-up."""
    prompt = partial(fresh_prompt, tokenizer)
    steps = [(_FIRST, "whole_grid", prompt(15))]
    for _ in range(rounds):
        start, longer = _with_one_more_token(tokenizer)
        steps += [("heatmap, 15 tokens", "whole_grid", start)]
        steps += [("token appended", "whole_grid", longer)]
    for _ in range(min(rounds, 3)):
        steps += [("heatmap, 100 tokens", "whole_grid", prompt(100))]
        steps += [("its first cells", "first_cells", prompt(100))]
    study = fresh_study(tokenizer, min(rounds, _STUDY_ITEMS))
    return [*steps, (f"study, {len(study['items'])} items", "study", study)]


def _empty_the_page_cache(folder, pause):
    for path in folder.glob("*.safetensors"):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    time.sleep(pause)  # a virtual machine hands freed memory back, and is slow to get it again


class _PeakMemory(threading.Thread):
    """Of a process's memory that is no file's, which the system therefore cannot take back."""

    def __init__(self, pid):
        super().__init__(daemon=True)
        self._process, self._stopping, self._peak = psutil.Process(pid), threading.Event(), 0
        self.start()

    def run(self):
        while True:
            used = self._process.memory_info()
            self._peak = max(self._peak, used.rss - used.shared)
            if self._stopping.wait(0.1):
                return

    def stop(self):
        self._stopping.set()
        self.join()
        return self._peak


def _measure(tool, settings, folder, steps):
    """Seconds and results by step, and the peak memory."""
    began = time.perf_counter()
    with process_of(tool, folder, **settings) as (process, run):
        watcher, seconds, results = _PeakMemory(process.pid), [], []
        for row, job, arguments in steps:
            spent, arrays = run(job, arguments)
            seconds.append(time.perf_counter() - began if row == _FIRST else spent)
            results.append(arrays)
            print(f"{tool}: {row}, {seconds[-1]:.3g} s", file=sys.stderr)
        return seconds, results, watcher.stop()


def _exact_results(settings, folder, steps):
    """By step, for the first of each row: the same weights, with everything else in float32."""
    settings = settings | {"dtype": "float16"}  # as they are stored
    firsts = {row: number for number, (row, *_) in reversed(list(enumerate(steps)))}
    results = {}
    with process_of("exact", folder, **settings) as (_, run):
        for number in firsts.values():
            _, job, arguments = steps[number]
            one_item = {"items": arguments["items"][:1]} if job == "study" else {}  # it is slow
            results[number] = run(job, arguments | one_item)[1]
    return results


def _error(found, exact):
    """The largest difference in the log-probability of a top token, a next token or a word."""
    probabilities = {1: [0], 3: [1], 6: [1, 4]}[len(exact)]  # of a study, a column, a whole grid
    ratios = (found[n][: len(exact[n])] / exact[n] for n in probabilities)
    return np.max([np.abs(np.log(ratio)).max() for ratio in ratios])


def _model_bytes(folder):
    """As thinkin holds it on a CPU: a byte for each weight of the blocks, and four for the rest."""
    total = 0
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            for name in file.offset_keys():
                total += np.prod(file.get_slice(name).get_shape()) * (1 if "_proj" in name else 4)
    return total


def _table(title, group, folder, steps, pause):
    measured = {}
    for name, (tool, settings) in group.items():
        _empty_the_page_cache(folder, pause)
        measured[name] = _measure(tool, settings, folder, steps)
    settings = group["thinkin"][1]
    exact = _exact_results(settings, folder, steps)

    ours, baseline, *_ = names = list(measured)
    ratios = [f"ratio to {name}" for name in names[1:]]
    headings = [title, *names, *ratios, f"error, {ours}", f"error, {baseline}"]
    print(f"\n| {' | '.join(headings)} |\n" + "|---" * len(headings) + "|")
    worst = 0
    for number in sorted(exact):
        row = steps[number][0]
        times = [
            median(s for s, step in zip(seconds, steps, strict=True) if step[0] == row)
            for seconds, *_ in measured.values()
        ]
        errors = [_error(measured[name][1][number], exact[number]) for name in (ours, baseline)]
        cells = [f"{t:.3g} s" for t in times] + [f"{t / times[0]:.1f}x" for t in times[1:]]
        print(f"| {' | '.join([row, *cells, *(f'{error:.0e}' for error in errors)])} |")
        worst = np.maximum(worst, errors[0])  # unlike max(), it keeps a NaN
    peaks = ", ".join(f"{name} {peak / 1e9:.2f} GB" for name, (*_, peak) in measured.items())
    print(f"\nPeak host memory that cannot be given back: {peaks}.")
    if settings["device"] == "cpu":
        print(f"thinkin's loaded weights: {_model_bytes(folder) / 1e9:.2f} GB.", flush=True)
    assert worst <= _TOLERANCES[settings["device"].partition(":")[0]], title


def run(folder, rounds, pause=15):
    device = "cuda:0" if torch.cuda.is_available() else "cpu"
    machine = "CPU" if device == "cpu" else torch.cuda.get_device_name()
    steps = _schedule(Tokenizer(folder), rounds)
    for precision, group in _groups(device).items():
        _table(f"{folder.name}, {precision}, {machine}", group, folder, steps, pause)

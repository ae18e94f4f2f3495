"""What it costs to hold a model's network, and to hook it."""

import time
from statistics import median

from tests.benchmark.race import fresh_prompt
from tests.helpers.models import SMOLLM
from thinkin.core import load
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.run import run_study

PLAN = StudyPlan("translation", "ja", "fr", limit=8, cache=False)


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run():
    model = load(SMOLLM, dtype="float32")

    def measure(state):
        prompts = [fresh_prompt(model.tokenizer, 96)["prompt"] for _ in range(3)]
        grid = median(seconds(lambda prompt=prompt: model.lens(prompt)) for prompt in prompts)
        study = median(seconds(lambda: run_study(model, PLAN)) for _ in range(3))
        print(f"| {state} | {grid:.2f} s | {study:.1f} s |", flush=True)

    print("\n| The network is | Grid, 96 tokens | Study, 8 items |\n|---|---|---|")
    measure("As loaded")
    head = model.network.get_output_embeddings()
    measure("Held, and edited or not")
    for state, module in (
        ("Hooked on a block", model.runner.anatomy.blocks[0]),
        ("Hooked on the head", head),
    ):
        with module.register_forward_hook(lambda *_: None):
            measure(state)

"""How far each precision is from float32: python -m tests.tools.measure_precision"""

import torch

from tests.helpers.models import SMOLLM
from thinkin.core import load
from thinkin.core.probes.probe import Probe

PROMPTS = [
    "The Eiffel Tower is in the city of",
    'Français: "eau" - English: "water"\nFrançais: "nuit" - English: "',
    "def add(a, b):\n    return",
    "One, two, three, four,",
]


@torch.no_grad()
def probabilities(model, prompt, extra=""):
    """[position][layer][vocabulary], for the prompt's own positions."""
    ids = model.tokenizer.encode_prompt(prompt)
    states = model.runner.run(torch.tensor([ids + model.tokenizer.encode(extra)]), Probe())
    head = model.runner.anatomy.head
    return head.finish(
        head.project(states[: len(ids), 1:]).float() @ head.weight.float().T
    ).softmax(2)


def main():
    reference = load(SMOLLM, dtype="float32", device="cpu")
    exact = torch.cat([probabilities(reference, prompt) for prompt in PROMPTS])
    for dtype, quantize in ("bfloat16", None), ("float32", "8bit"), ("float32", "4bit"):
        model = load(SMOLLM, dtype=dtype, quantize=quantize, device="cpu")
        alone = torch.cat([probabilities(model, prompt) for prompt in PROMPTS])
        longer = torch.cat([probabilities(model, prompt, " and so on" * 8) for prompt in PROMPTS])
        error = (alone - exact).abs()
        print(
            f"{quantize or dtype}: {len(alone)} positions, "
            f"mean total variation {error.sum(2).mean() / 2:.2g}, "
            f"largest change {error.max():.2g}, "
            f"from appending {(longer - alone).abs().max():.2g}"
        )


if __name__ == "__main__":
    main()

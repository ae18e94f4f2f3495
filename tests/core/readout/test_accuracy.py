"""The lens and word scores of real models, against plain float32 hooks."""

import math

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.helpers import oracle
from tests.helpers.models import GPT2, SMOLLM
from thinkin.core import ThinkinError, load

PROMPT = "eau: water, nuit:"


@pytest.fixture(params=["smollm", "gpt2", "gemma"])
def real(request):
    """A model's name and its float32 copy."""
    model = request.getfixturevalue(request.param)
    return {"smollm": SMOLLM, "gpt2": GPT2}.get(request.param, model.name), model


def assert_ranks(ranks, table, chosen):
    """Logits that differ only by rounding may be ranked either way."""
    fewest, most = ((table > chosen[..., None] + slack).sum(-1) for slack in (1e-3, -1e-3))
    assert ((fewest.numpy() < ranks) & (ranks <= most.numpy())).all()


def test_every_statistic_matches_plain_hooks(real, record_property):
    name, model = real
    reference = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    grid = model.lens(PROMPT, 7, pins=[" night"], words={"en": "nightfall", "ja": "夜"})
    ids = grid.token_ids
    assert ids == AutoTokenizer.from_pretrained(name).encode(PROMPT)
    ((pin, pinned),) = grid.pins.items()

    states = oracle.residual_stream(reference, ids)
    with torch.no_grad():
        final = reference(torch.tensor([ids])).logits[0].double().log_softmax(-1)
    probabilities, bits = [], []
    for layer, table in enumerate(oracle.layer_tables(reference, states)):
        following = table[range(len(ids) - 1), ids[1:]]
        top = torch.from_numpy(grid.top_ids[layer]).long()
        probabilities += [
            grid.top_probs[layer] - table.topk(7).values.exp().numpy(),
            grid.top_probs[layer] - table.gather(1, top).exp().numpy(),
            np.exp(grid.next_token.logprob[layer]) - following.exp().numpy(),
            np.exp(pinned.logprob[layer]) - table[:, pin].exp().numpy(),
        ]
        bits += [
            grid.entropy[layer] - oracle.bits(table).numpy(),
            grid.kl[layer] - (final.exp() * (final - table)).sum(1).numpy() / math.log(2),
        ]
        assert_ranks(grid.next_token.rank[layer], table[:-1], following)
        assert_ranks(pinned.rank[layer], table, table[:, pin])
    for word in grid.words.values():
        expected = oracle.word_logprob(reference, ids, word.sequences)
        np.testing.assert_allclose(word.logprob, expected, atol=5e-3)
        probabilities.append(np.exp(word.logprob) - np.exp(expected))

    worst = [max(float(np.abs(d).max()) for d in found) for found in (probabilities, bits)]
    record_property("probability and bits", worst)
    assert worst[0] < 1e-3
    assert worst[1] < 0.01


def test_half_precision_loads_and_stays_near_float32(real):
    name, model = real
    prompt = "The Eiffel Tower is in the city of"
    exact = model.lens(prompt, 1)
    top = int(exact.top_ids[-1, -1, 0])
    half = load(name, dtype="bfloat16", device="cpu")
    logprob = half.lens(prompt, pins=[top]).pins[top].logprob[-1, -1]
    assert np.exp(logprob) == pytest.approx(exact.top_probs[-1, -1, 0], abs=0.05)
    assert half.runner.can_pack


def test_gemma_overflowing_in_float16_is_an_error(gemma_folder):
    with pytest.raises(ThinkinError, match="not finite"):
        load(gemma_folder, dtype="float16", device="cpu").lens(PROMPT)

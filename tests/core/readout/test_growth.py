"""Memory is linear in the prompt and in the spellings, on every path."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.helpers import oracle
from tests.helpers.models import save_tiny_model
from thinkin.core import InputError, load
from thinkin.core.model import branches, runner
from thinkin.core.support.limits import MAX_SYNONYMS


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        sizes = (leaf.numel() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor))
        self.elements = max([self.elements, *sizes])
        return result


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roomy")
    return load(save_tiny_model(folder, layers=2, max_position_embeddings=32768), device="cpu")


def synonyms(count):
    return tuple(f"{index * 7919:x}night" for index in range(count))


WORK = {
    "after another prompt": lambda m, n: (m.lens("y"), m.lens("x" * 24 * n)),
    "score": lambda m, n: m.score(["x" * 24 * n], {"en": ["nights"]}),
    "score two": lambda m, n: m.score(["x" * 24 * n, "y" * 24 * n], {"en": ["nights"] * 2}),
    "synonyms": lambda m, n: m.lens("x", words={"en": synonyms(2 * n)}),
}


@pytest.mark.parametrize("work", WORK)
def test_twice_the_input_takes_about_twice_the_memory_at_most(roomy, work):
    largest = []
    for size in 125, 250:
        roomy.forget()
        with LargestTensor() as watched:
            WORK[work](roomy, size)
        largest.append(watched.elements)
    assert largest[1] < 2.6 * largest[0]


def test_slices_and_split_trees_give_the_same_numbers(tiny, monkeypatch):
    monkeypatch.setattr(runner, "_WHOLE_TOKENS", 8)
    monkeypatch.setattr(runner, "_SLICE_TOKENS", 5)
    monkeypatch.setattr(branches, "_PACKED_TOKENS", 7)
    monkeypatch.setattr("thinkin.core.readout.scoring._FEW_TOKENS", 2)
    network, prompts = tiny.runner.network, ["a long prompt, in slices", "a long way round"]
    tiny.lens("a lot")
    grid = tiny.lens(prompts[0], words={"en": synonyms(3)})
    table = oracle.logprobs(network, grid.token_ids)
    np.testing.assert_allclose(grid.entropy, oracle.bits(table), atol=1e-3)
    scores = tiny.score(prompts, {"en": [synonyms(3)] * 2})
    for ids, words in (
        (grid.token_ids, grid.words),
        *zip(scores.token_ids, scores.words, strict=True),
    ):
        expected = oracle.word_logprob(network, ids, words["en"].sequences)
        np.testing.assert_allclose(words["en"].logprob, expected, atol=1e-3)


def test_synonyms_have_a_limit(tiny):
    with pytest.raises(InputError, match=f"1,000 synonyms, and the limit is {MAX_SYNONYMS}"):
        tiny.lens("x", words={"en": "|".join(synonyms(1001))})

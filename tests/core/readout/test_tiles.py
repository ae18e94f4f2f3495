"""The tiled read-out against one whole softmax."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import oracle
from thinkin.core import ThinkinError
from thinkin.core.model.anatomy import Head
from thinkin.core.products.floating import Tiling
from thinkin.core.readout import tiles

WIDTH = 12


def random_head(vocabulary, scale=1.0, cap=None):
    weight, bias = torch.randn(vocabulary, WIDTH), torch.randn(vocabulary)
    return Head((), None, torch.float32, 1.0, weight, bias, scale, cap, may_copy=True)


@given(
    vocabulary=st.sampled_from(
        [1, 5, 63, 64, 65, 127, 128, 129, 4095, 4096, 4097, 8192, 9217, 70011]
    ),
    positions=st.integers(1, 5),
    layers=st.integers(1, 4),
    k=st.sampled_from([1, 5, 100]),
    scale=st.sampled_from([0.1, 1.0, 30.0]),
    cap=st.sampled_from([None, 200.0]),
)
def test_tiles_of_any_size_give_the_whole_softmax(vocabulary, positions, layers, k, scale, cap):
    torch.manual_seed(vocabulary + positions)
    head, k = random_head(vocabulary, scale, cap), min(k, vocabulary)
    states = torch.randn(positions, layers, WIDTH)
    edges = torch.tensor([0, 4095, 4096, vocabulary - 1]).clamp(max=vocabulary - 1)
    targets = torch.cat([edges.expand(positions, -1), torch.randint(vocabulary, (positions, 2))], 1)
    languages = torch.rand(2, vocabulary)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "tiling_for", lambda _: Tiling(1, 1))
        ours = tiles.read_out(
            head, states, targets, top_k=k, ranks_and_kl=True, attribution=languages
        )

    logits = (states.double() @ head.weight.double().T + head.bias) * scale
    table = (logits if cap is None else cap * (logits / cap).tanh()).log_softmax(2)
    chosen = table.gather(2, targets[:, None].expand(-1, layers, -1))
    final = table[:, -1:]
    for found, expected in [
        (ours.top_logprobs, table.topk(k).values),
        (ours.top_logprobs, table.gather(2, ours.top_ids)),
        (ours.logprobs, chosen),
        (ours.entropy, oracle.bits(table)),
        (ours.kl, (final.exp() * (final - table)).sum(2) / math.log(2)),
        (ours.shares, table.exp() @ languages.double().T),
    ]:
        torch.testing.assert_close(found.double(), expected, atol=5e-4, rtol=1e-4)
    assert (ours.top_ids.sort(2).values.diff(dim=2) > 0).all()
    fewest, most = ((table[:, :, None] > chosen[..., None] + d).sum(3) for d in (2e-4, -2e-4))
    assert ((fewest < ours.ranks) & (ours.ranks <= most)).all()


def test_the_top_token_has_rank_one_in_half_precision():
    torch.manual_seed(0)
    weight = torch.randn(3000, 256).bfloat16()
    head = Head((), None, torch.bfloat16, 1.0, weight, None, 1.0, None, may_copy=True)
    states = torch.randn(64, 1, 256)
    top = tiles.read_out(head, states, torch.zeros(64, 1, dtype=torch.long)).top_ids[:, 0]
    assert (tiles.read_out(head, states, top, ranks_and_kl=True).ranks == 1).all()


@pytest.mark.parametrize("poison", [math.nan, math.inf, -math.inf])
def test_a_state_that_is_not_finite_is_an_error(poison):
    states = torch.randn(2, 3, WIDTH)
    states[1, 1, 4] = poison
    with pytest.raises(ThinkinError, match=r"not finite.*--dtype"):
        tiles.read_out(random_head(100), states, torch.zeros(2, 1, dtype=torch.long))

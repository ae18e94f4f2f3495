"""The numbers are those of the model as it is now, and of nothing that it was before."""

import re
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from torch import nn

from tests.helpers import oracle
from tests.helpers.models import GPT2, save_tiny_model, save_tiny_tokenizer
from thinkin.core import InputError, load
from thinkin.core.loading import loader
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.run import run_study
from thinkin.data.folders import cache_folder

PROMPT = "the music in the night is"
WORDS = {"en": "nights", "ja": "音楽家"}
PLAN = StudyPlan("translation", "ja", "fr", limit=2, shots=1)


@pytest.fixture
def model(tiny_folder):
    fresh = load(tiny_folder, dtype="float32", device="cpu")
    fresh.lens(PROMPT, words=WORDS)  # so that there is something to go stale
    return fresh


def error_of(model, network):
    grid = model.lens(PROMPT, words=WORDS)
    table = oracle.logprobs(network, grid.token_ids).exp().numpy()
    scores = model.score([PROMPT], {label: [word] for label, word in WORDS.items()})
    words = [*grid.words.values(), *scores.words[0].values()]
    return max(
        np.abs(np.take_along_axis(table, grid.top_ids.astype(int), 2) - grid.top_probs).max(),
        *(
            np.abs(oracle.word_logprob(network, grid.token_ids, w.sequences) - w.logprob).max()
            for w in words
        ),
    )


def drop_a_block(network):
    del network.model.layers[1]
    network.config.num_hidden_layers = 3


def new_head(network):
    torch.manual_seed(1)
    network.lm_head = nn.Linear(64, 320)


EDITS = {
    "data": lambda n: [b.mlp.down_proj.weight.data.zero_() for b in n.model.layers],
    "new data": lambda n: setattr(n.lm_head.weight, "data", n.lm_head.weight.data.flip(0)),
    "new weight": lambda n: setattr(
        n.model.layers[0].mlp.up_proj, "weight", nn.Parameter(torch.ones(128, 64))
    ),
    "norm": lambda n: n.model.norm.weight.data.mul_(0.5),
    "head": lambda n: n.lm_head.weight.data[:100].zero_(),
    "new head": new_head,
    "fewer blocks": drop_a_block,
    "larger vocabulary": lambda n: n.resize_token_embeddings(400, mean_resizing=False),
    "head hook": lambda n: n.lm_head.register_forward_hook(lambda *call: call[-1].flip(-1)),
    "norm hook": lambda n: n.model.norm.register_forward_hook(lambda *call: call[-1] * 2),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_counts_at_once_however_often_the_handle_was_used(model, tiny_folder, edit):
    network = model.network
    before = model.lens(PROMPT)
    plain = transformers.AutoModelForCausalLM.from_pretrained(tiny_folder)
    for each in network, plain:
        torch.manual_seed(0)
        EDITS[edit](each)
    assert error_of(model, plain) < 1e-3
    assert not np.array_equal(model.lens(PROMPT).top_probs[-1], before.top_probs[-1])


@pytest.mark.parametrize("quantize", [None, "8bit"])
def test_holding_a_network_is_not_hooking_it(tiny_folder, quantize):
    model = load(tiny_folder, device="cpu", quantize=quantize)
    model.network(torch.tensor([[1, 2]]), output_hidden_states=True)
    assert not model.runner.hooked and model.runner.can_pack


def test_an_ablated_gpt2_answers_as_transformers_does():
    model, plain = load(GPT2, device="cpu"), transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    model.lens("The Eiffel Tower is in")
    for network in model.network, plain:
        for block in network.transformer.h:
            block.mlp.c_proj.weight.data.zero_()
    grid = model.lens("The Eiffel Tower is in", sublayers=True)
    expected = plain(torch.tensor([grid.token_ids])).logits[0, -1].softmax(0).max(0)
    assert grid.top_ids[-1, -1, 0] == expected.indices
    assert grid.top_probs[-1, -1, 0] == pytest.approx(expected.values.item(), abs=1e-4)


@pytest.mark.parametrize("quantize", [None, "8bit", "4bit"])
def test_gradients_flow_and_training_goes_on(tiny_folder, quantize):
    model = load(tiny_folder, dtype="float32", device="cpu", quantize=quantize)
    plain = transformers.AutoModelForCausalLM.from_pretrained(tiny_folder)
    ids = torch.tensor([model.tokenizer.encode_prompt(PROMPT)])
    for network in model.network.train(), plain:
        model.lens(PROMPT)
        network(ids, labels=ids).loss.backward()
    assert model.network.model.layers[0].training and torch.is_grad_enabled()
    for name, weight in model.network.named_parameters():
        if weight.is_floating_point():
            expected = plain.get_parameter(name).grad.flatten()
            agreement = torch.cosine_similarity(weight.grad.flatten(), expected, 0)
            assert agreement > {None: 0.9999, "8bit": 0.9, "4bit": 0}[quantize], name


def test_dropout_stays_out_of_the_lens(tmp_path):
    model = load(save_tiny_model(tmp_path, attention_dropout=0.5), device="cpu")
    before = model.lens(PROMPT)
    model.network.train()
    np.testing.assert_allclose(model.lens(PROMPT).top_probs, before.top_probs, atol=1e-4)


def steer(_, __, output):
    stream = output[0] if isinstance(output, tuple) else output
    stream[0, -1] += torch.linspace(-2, 2, stream.shape[-1])


def generated_logprob(network, prompt_ids, sequence):
    """From generate() itself, held to the sequence."""
    steps = network.generate(
        torch.tensor([prompt_ids]),
        attention_mask=torch.ones(1, len(prompt_ids), dtype=torch.long),
        max_new_tokens=len(sequence),
        prefix_allowed_tokens_fn=lambda _, ids: [sequence[len(ids) - len(prompt_ids)]],
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    ).logits
    return sum(s[0].log_softmax(0)[token].item() for s, token in zip(steps, sequence, strict=True))


@pytest.fixture(scope="module")
def mamba_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mamba")
    torch.manual_seed(0)
    config = transformers.MambaConfig(vocab_size=320, hidden_size=32, num_hidden_layers=3)
    transformers.MambaForCausalLM(config).save_pretrained(folder)
    save_tiny_tokenizer(folder)
    return folder


@pytest.mark.parametrize(
    ("folder", "place"),
    [
        ("tiny_folder", "model.layers.1"),
        ("tiny_folder", "model.layers.2.mlp"),
        ("tiny_folder", "model.norm"),
        ("tiny_folder", "lm_head"),
        ("mamba_folder", "backbone.layers.1"),
    ],
)
def test_a_hook_on_the_last_position_does_what_it_does_under_generate(request, folder, place):
    model = load(request.getfixturevalue(folder), dtype="float32", device="cpu")
    model.network.get_submodule(place).register_forward_hook(steer)
    scores = model.score([PROMPT, "in"], {label: [word] * 2 for label, word in WORDS.items()})
    grid = model.lens(PROMPT, words=WORDS, generate=3)
    for ids, words in (
        *zip(scores.token_ids, scores.words, strict=True),
        (scores.token_ids[0], grid.words),
    ):
        for word in words.values():
            each = [generated_logprob(model.network, ids, s) for s in word.sequences]
            assert word.logprob[-1] == pytest.approx(np.logaddexp.reduce(each), abs=1e-3)
    generated = grid.token_ids[-3:]
    expected = generated_logprob(model.network, scores.token_ids[0], generated)
    assert grid.next_token.logprob[-1, -3:].sum() == pytest.approx(expected, abs=1e-3)


def test_a_wrapped_forward_is_a_hook_and_trials_are_not_seen(model):
    seen, mlp = [], model.network.model.layers[0].mlp
    mlp.forward = lambda x, own=mlp.forward: seen.append(tuple(x.shape[:2])) or own(x)
    grid = model.lens(PROMPT, words=WORDS, sublayers=True)
    assert seen[0] == (1, len(grid.tokens)) and {*seen[1:]} == {(1, 1)}


def test_a_banned_token_has_no_probability(model):
    banned = int(model.lens(PROMPT).top_ids[-1, -1, 0])
    ban = lambda *call: call[-1].index_fill(-1, torch.tensor(banned), -torch.inf)  # noqa: E731
    model.network.lm_head.register_forward_hook(ban)
    assert banned not in model.lens(PROMPT).top_ids


def test_a_hook_that_no_layer_can_show_is_refused(model):
    def sharpen(_, __, output):
        output.logits *= 2

    with model.network.register_forward_hook(lambda *_: None):
        model.lens(PROMPT)
    with model.network.register_forward_hook(sharpen), pytest.raises(InputError, match="the head"):
        model.lens(PROMPT)


@pytest.mark.parametrize("take", ["network", "fingerprint", "global hook"])
def test_a_held_model_neither_reads_nor_writes_the_study_cache(model, request, take):
    clean = run_study(model, PLAN)
    assert (clean.cached, run_study(model, PLAN).cached) == (0, 2)
    kept = {path: path.read_bytes() for path in cache_folder().rglob("*") if path.is_file()}
    norm = model.runner.network.model.norm
    if take == "global hook":
        halve = lambda module, _, output: output / 2 if module is norm else None  # noqa: E731
        request.addfinalizer(nn.modules.module.register_module_forward_hook(halve).remove)
    else:
        (partial(setattr, model, take, "") if take == "fingerprint" else lambda: model.network)()
        norm.weight.data /= 2
    edited = run_study(model, PLAN)
    assert not edited.cached and not np.allclose(edited.entropy.mean, clean.entropy.mean)
    assert {path: path.read_bytes() for path in cache_folder().rglob("*") if path.is_file()} == kept


@pytest.mark.parametrize("settings", [{}, {"quantize": "8bit"}, {"quantize": "4bit"}])
def test_a_loaded_model_does_not_depend_on_its_files(tiny_folder, tmp_path, settings):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    model = load(folder, dtype="float32", device="cpu", **settings)
    expected = load(tiny_folder, dtype="float32", device="cpu", **settings).lens(PROMPT, chat=True)
    for path in folder.iterdir():
        path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_array_equal(model.lens(PROMPT, chat=True).top_probs, expected.top_probs)
    if (maps := Path("/proc/self/maps")).exists():
        assert str(folder) not in maps.read_text()


def test_weights_replaced_during_a_load_are_read_again(tiny_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    newer, read = save_tiny_model(tmp_path / "newer", seed=5), loader._load_network
    expected = load(newer, device="cpu").lens(PROMPT)

    def read_then_replace(*arguments):
        network = read(*arguments)
        if (newer / "model.safetensors").exists():
            (newer / "model.safetensors").rename(folder / "model.safetensors")
        return network

    monkeypatch.setattr(loader, "_load_network", read_then_replace)
    model = load(folder, device="cpu")
    np.testing.assert_array_equal(model.lens(PROMPT).top_probs, expected.top_probs)
    assert model.fingerprint == load(folder, device="cpu").fingerprint


def test_an_adapter_beside_full_weights_is_ambiguous(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    (folder / "adapter_config.json").write_text("{}")
    with pytest.raises(InputError, match="both full weights and an adapter"):
        load(folder)


@pytest.mark.parametrize("held", [False, True])
def test_an_interrupt_at_any_line_leaves_nothing_behind(model, held):
    network = model.network.train() if held else model.runner.network
    ask = partial(model.lens, "in the", words={"en": "is"})
    expected = ask()
    watched = (
        "core/model/",
        "core/readout/",
        "core/products/",
        "swapping",
        "torch/utils/hooks",
        "autograd/grad_mode",
    )

    def interrupted_at(wanted):
        seen = set()

        def trace(frame, event, _):
            if event == "line":
                seen.add(place := (frame.f_code.co_filename, frame.f_lineno))
                if place == wanted:
                    raise KeyboardInterrupt
            name = frame.f_code.co_filename
            is_watched = any(part in name for part in watched) and not re.search(
                "tiles|top_tok", name
            )
            return trace if is_watched or "register_forward" in frame.f_code.co_name else None

        model.forget()
        model.lens("in")
        sys.settrace(trace)
        try:
            ask()
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(None)
        return seen

    places = interrupted_at(None)
    assert len(places) > 300
    for place in sorted(places):
        interrupted_at(place)
        assert not any(m._forward_hooks or m._forward_pre_hooks for m in network.modules()), place
        assert torch.is_grad_enabled() and network.model.norm.training == held, place
        np.testing.assert_allclose(
            ask().top_probs, expected.top_probs, atol=1e-4, err_msg=str(place)
        )

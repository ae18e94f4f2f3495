import json

import numpy as np
import pytest
import torch

from tests.helpers import oracle
from thinkin.core import InputError, open_result
from thinkin.core.interventions.prompt_pairs import prompt_pairs
from thinkin.core.interventions.shift import Direction, measure_direction
from thinkin.core.interventions.shift_trial import random_like, try_shift
from thinkin.data.wordlist import read_words
from thinkin.tui.cli import run


def adding(network, shift):
    return oracle.changing(network, shift.layer, lambda stream: stream + torch.tensor(shift.vector))


def test_the_direction_is_the_mean_difference(tiny):
    pairs = prompt_pairs("ja", "zh", pairs=3)
    means = []
    for language, name in ("ja", "日本語"), ("zh", "中文"):
        prompts = [prompt for prompt, _ in pairs.questions(pairs.measured, language)]
        assert len(prompts) == 3 and all(p.endswith(f'{name}: "') for p in prompts)
        ids = map(tiny.tokenizer.encode_prompt, prompts)
        states = [oracle.residual_stream(tiny.runner.network, each)[:, -1] for each in ids]
        means.append(torch.stack(states).mean(0))
    vectors = tiny.language_direction("ja", "zh", pairs=3).vectors
    np.testing.assert_allclose(vectors, means[1] - means[0], atol=1e-2, rtol=1e-3)


def test_measuring_can_be_cancelled(tiny, monkeypatch):
    def cancel():
        raise KeyboardInterrupt

    monkeypatch.setattr(tiny.runner, "stop_if_cancelled", cancel)
    with pytest.raises(KeyboardInterrupt):
        tiny.language_direction("ja", "zh")


def test_concentration_and_largest_dimensions():
    direction = Direction("ja", "zh", np.array([[0, 0, 0], [1, -4, 2]], np.float32))
    np.testing.assert_allclose(direction.concentration(1), [16 / 21, 20 / 21, 1])
    assert not direction.concentration(0).any()
    shift = direction.shift(1, 0.5, 2)
    assert shift.vector == (0, -2, 1)
    assert shift.description == "ja→zh, layer 1, ×0.5, 2 of 3 dimensions"
    assert direction.shift(1).vector == (1, -4, 2)
    control = random_like(shift, 0)
    assert control.layer == 1 and np.linalg.norm(control.vector) == pytest.approx(5**0.5)


def test_held_out_words_are_never_measured(tmp_path):
    rows = [f"cat{n % 20},chat{n}" for n in range(40)]
    (path := tmp_path / "two.csv").write_text("\n".join(["en,fr", *rows]))
    pairs = prompt_pairs("en", "fr", read_words(path), pairs=4)
    measured, held_out = ({c.words["en"] for c in cs} for cs in (pairs.measured, pairs.held_out))
    assert (len(measured), len(held_out), measured & held_out) == (8, 12, set())


def test_a_prompt_is_shown_before_and_after(tiny, tiny_folder, tmp_path, capsys):
    output = tmp_path / "shift.json"
    command = ["shift", "the [b]", "--from", "ja", "--to", "zh", "--pairs", "2", "--layer", "2"]
    assert run([*command, "--word", "ja=夜", "-m", str(tiny_folder), "-o", str(output)]) == 0
    page = capsys.readouterr().out
    assert (
        page.index("tiny\n")
        < page.index("tiny · shift ja→zh, layer 2")
        < page.index("squared length")
    )
    before, after = open_result(output)
    assert before.shift is None and len(after.shift.concentration) == 64
    network = tiny.runner.network
    plain = oracle.residual_stream(network, before.token_ids)
    with adding(network, after.shift):
        shifted = oracle.residual_stream(network, after.token_ids)
    for grid, states in (before, plain), (after, shifted):
        expected = torch.stack([oracle.finish(network, state) for state in states])
        np.testing.assert_allclose(grid.entropy, oracle.bits(expected), atol=1e-3)


def test_held_out_words_are_counted(tiny_folder, tmp_path, capsys):
    command = ["shift", "--from", "French", "--to", "JA", "--pairs", "2", "--limit", "2"]
    assert run([*command, "-m", str(tiny_folder), "-o", str(tmp_path / "trial.json")]) == 0
    assert "random direction" in capsys.readouterr().out
    (trial,) = json.loads((tmp_path / "trial.json").read_text())["runs"]
    assert len(trial["rows"]) == 2 and trial["shift"]["layer"] == 3


def test_the_counts_are_those_of_plain_decoding(gemma):
    pairs = prompt_pairs("fr", "ja", pairs=8)
    shift = measure_direction(gemma, pairs, lambda _: None).shift(12)
    trial = try_shift(gemma, pairs, shift, 3)
    network, spelt = gemma.runner.network, 0
    with adding(network, shift):
        for prompt, concept in pairs.questions(pairs.held_out, "fr")[:3]:
            ids = torch.tensor([gemma.tokenizer.encode_prompt(prompt)])
            longer = network.generate(ids, max_new_tokens=3, do_sample=False)
            text = gemma.tokenizer.decode(longer[0, ids.shape[1] :].tolist())
            spelt += text.startswith(concept.words["ja"])
    assert trial.shifted.target == spelt > trial.unshifted.target


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--to", "ja"], "two different"),
        (["--to", "xx"], "no language 'xx'"),
        (["--strength", "nan"], "strength"),
        (["--dimensions", "0"], "dimensions"),
        (["--pairs", "999"], "fewer pairs"),
        (["--limit", "0"], "limit"),
        (["--word", "ja=夜"], "Give a prompt"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(arguments, message, capsys):
    assert run(["shift", "--from", "ja", "--to", "zh", "-m", "/absent", *arguments]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("layer", [-1, 2, 0.5])
def test_a_layer_that_is_not_there(layer):
    with pytest.raises(InputError, match="from 0 to 1"):
        Direction("ja", "zh", np.ones((2, 3))).shift(layer)

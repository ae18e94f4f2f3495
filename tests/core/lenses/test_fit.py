import json
import math
import random
import shutil

import numpy as np
import pytest
import torch

from tests.helpers import oracle
from tests.helpers.models import save_tiny_model
from tests.helpers.tuned import translators, tuned_logprobs
from thinkin.core import InputError, load
from thinkin.core.lenses.tuned import fitting
from thinkin.core.lenses.tuned.passages import split_passages
from thinkin.core.lenses.tuned.record import UNFINISHED, FitSettings, read_training_text
from thinkin.tui.cli import run

SHORT = {"steps": 12, "batch": 2}


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    words = ["the", "music", "is", "in", "night", "音楽", "夜", "café", "lens.\n"]
    path = tmp_path_factory.mktemp("text") / "text.txt"
    path.write_text(" ".join(random.Random(0).choices(words, k=1200)), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def fitted(tiny, text, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lens")
    return folder, tiny.fit_lens(text, folder, **SHORT)


def params(folder):
    return torch.load(folder / "params.pt", weights_only=True)


def stop_at(step, action=lambda: None):
    def report(progress):
        if (progress.stage, progress.done) == ("Training", step):
            action()
            raise KeyboardInterrupt

    return report


def test_the_saved_lens_has_the_reported_kl_and_beats_the_logit_lens(tiny, text, fitted):
    folder, result = fitted
    modules = translators()
    modules.load_state_dict(params(folder))
    content = read_training_text(text, None, folder)
    training, held_out = split_passages(content, tiny.tokenizer, tiny.runner, FitSettings(**SHORT))
    assert tiny.tokenizer.decode(held_out[0, 1:40].tolist()) in content[len(content) * 9 // 10 :]
    assert not {*map(tuple, training.tolist())} & {*map(tuple, held_out.tolist())}

    network = tiny.runner.network
    for reported, tables in (
        (result.logit_kl, [oracle.logprobs(network, ids) for ids in held_out.tolist()]),
        (result.tuned_kl, [tuned_logprobs(network, modules, ids) for ids in held_out.tolist()]),
    ):
        table = torch.cat(tables, 1)
        kl = (table[-1].exp() * (table[-1] - table[:-1])).sum(2).mean(1) / math.log(2)
        np.testing.assert_allclose(reported, kl, atol=1e-3)
    assert (np.array(result.tuned_kl) < result.logit_kl).all()
    assert sorted(path.name for path in folder.iterdir()) == [
        "config.json",
        "fit.json",
        "params.pt",
    ]


@pytest.mark.parametrize("killed", [False, True])
def test_a_resumed_fit_equals_an_unbroken_one(tiny, text, fitted, tmp_path, monkeypatch, killed):
    folder, snapshot = tmp_path / "lens", tmp_path / "as-a-kill-leaves-it"
    if killed:
        monkeypatch.setattr(fitting, "_SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        copy = (lambda: shutil.copytree(folder, snapshot)) if killed else lambda: None
        tiny.fit_lens(text, folder, **SHORT, report=stop_at(5, copy))
    folder, seen = snapshot if killed else folder, []
    tiny.fit_lens(text, folder, **SHORT, report=seen.append)
    first = next(progress.done for progress in seen if progress.stage == "Training")
    assert first in (range(1, 6) if killed else [5])
    torch.testing.assert_close(params(folder), params(fitted[0]))


def test_another_unfinished_fit_is_kept(tiny, text, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        tiny.fit_lens(text, tmp_path, **SHORT, report=stop_at(1))
    saved = (tmp_path / UNFINISHED).read_bytes()
    for content, settings in (saved, SHORT | {"seed": 1}), (saved[:-9], SHORT):
        (tmp_path / UNFINISHED).write_bytes(content)
        with pytest.raises(InputError, match="is damaged, or is from another"):
            tiny.fit_lens(text, tmp_path, **settings)
        assert (tmp_path / UNFINISHED).read_bytes() == content


def test_a_finished_lens_is_replaced_only_when_asked(tiny_folder, text, fitted, tmp_path, capsys):
    folder = shutil.copytree(fitted[0], tmp_path / "lens")
    command = ["fit", str(text), "-o", str(folder), "-m", str(tiny_folder), "--steps", "1"]
    assert run(command) == 2
    assert "holds a finished lens" in capsys.readouterr().err
    torch.testing.assert_close(params(folder), params(fitted[0]))
    assert run([*command, "--overwrite"]) == 0
    assert "bits for the tuned lens" in capsys.readouterr().out
    assert json.loads((folder / "fit.json").read_text())["settings"]["steps"] == 1


def test_bad_input_is_refused(tiny_folder, text, tmp_path, capsys):
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "short").write_text("A few words.")
    for arguments, message in [
        ([tmp_path / "empty"], "is empty"),
        ([tmp_path / "short"], "too short"),
        ([tmp_path / "absent"], "Cannot read"),
        ([text, "--steps", 0], "1 or more"),
        ([text, "-m", "second"], "one model"),
        ([text, "-o", text], "not a folder"),
        ([text, "-o", tiny_folder, "--overwrite"], "not a lens's"),
    ]:
        assert (
            run([*map(str, ["fit", "-o", tmp_path / "lens", "-m", tiny_folder, *arguments])]) == 2
        )
        assert message in capsys.readouterr().err
    assert not (tmp_path / "lens").exists()


def test_weights_are_told_apart_but_not_precisions(tiny_folder, fitted, tmp_path):
    half = load(tiny_folder, dtype="bfloat16", device="cpu")
    assert half.lens("the", tuned_lens=fitted[0]).lens.startswith("tuned")
    namesake = load(save_tiny_model(tmp_path / "tiny", seed=1), dtype="float32", device="cpu")
    with pytest.raises(InputError, match="other weights"):
        namesake.lens("the", tuned_lens=fitted[0])


def test_a_text_that_the_fit_would_write_over_is_refused(tiny, text, tmp_path):
    (own := tmp_path / "fit.json").write_bytes(text.read_bytes())
    with pytest.raises(InputError, match="is an input"):
        tiny.fit_lens(own, tmp_path, steps=1)
    assert own.read_bytes() == text.read_bytes()

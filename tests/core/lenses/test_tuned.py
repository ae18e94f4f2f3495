import os
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from tests.helpers.mock_hub import serving
from tests.helpers.tuned import save_lens, translators, tuned_logprobs
from thinkin.core import InputError
from thinkin.core.lenses.tuned import files as lens_files
from thinkin.core.results.run import Run

PROMPT = "the music is"


def assert_reads_through(model, folder, modules):
    grid = model.lens(PROMPT, tuned_lens=folder)
    expected = tuned_logprobs(model.runner.network, modules, grid.token_ids)
    np.testing.assert_allclose(grid.top_probs, expected.exp().topk(5).values, atol=1e-4)
    return grid


def test_grids_and_words_go_through_the_translators(tiny, tmp_path):
    folder = save_lens(tmp_path / "mine", modules := translators())
    grid = assert_reads_through(tiny, folder, modules)
    plain = tiny.lens(PROMPT)
    assert (grid.lens, plain.lens) == ("tuned (mine)", "logit")
    np.testing.assert_allclose(grid.top_probs[-1], plain.top_probs[-1], atol=1e-6)

    scored = tiny.score([PROMPT], {"fr": ["nuit"]}, tuned_lens=folder).words[0]["fr"]
    totals = []
    for sequence in scored.sequences:
        table = tuned_logprobs(tiny.runner.network, modules, [*grid.token_ids, *sequence[:-1]])
        totals.append(table[:, range(-len(sequence), 0), list(sequence)].sum(1))
    tracked = tiny.lens(PROMPT, words={"fr": "nuit"}, tuned_lens=folder).words["fr"]
    for word in scored, tracked:
        np.testing.assert_allclose(word.logprob, torch.stack(totals).logsumexp(0), atol=1e-3)


def test_changed_files_are_read_again(tiny, tmp_path):
    for seed in 0, 1:
        assert_reads_through(tiny, save_lens(tmp_path, translators(seed)), translators(seed))


def test_safetensors_without_biases(tiny, tmp_path):
    modules = torch.nn.ModuleList(torch.nn.Linear(64, 64, bias=False) for _ in range(4))
    (save_lens(tmp_path, modules, bias=False) / "params.pt").unlink()
    save_file(modules.state_dict(), tmp_path / "params.safetensors")
    assert_reads_through(tiny, tmp_path, modules)


@pytest.mark.parametrize(
    ("repo", "prefix"), [("owner/tiny", ""), ("AlignmentResearch/tuned-lens", "lens/owner/tiny/")]
)
def test_a_lens_is_fetched_from_the_hub_once(tiny, tmp_path, monkeypatch, repo, prefix):
    folder = save_lens(tmp_path / "lens", translators())
    files = {prefix + path.name: path.read_bytes() for path in folder.iterdir()}
    with serving(files, tmp_path / "hub", monkeypatch) as server:
        server.repo = repo
        for _ in range(2):
            assert_reads_through(tiny, "owner/tiny", translators())
        assert sorted(server.sent) == sorted(files)
        with pytest.raises(InputError, match="no lens of that name"):
            tiny.lens(PROMPT, tuned_lens="owner/other")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"d_model": 32}, "4 layers of width 32"),
        ({"num_hidden_layers": 5}, "5 layers of width 64"),
        ({"base_model_name_or_path": "gpt2"}, "is for gpt2, not tiny"),
        ({"lens_type": "mlp"}, "is a mlp"),
        ({"d_model": "wide"}, "not a tuned lens's config"),
        ({"bias": False}, "0.bias is missing, surplus"),
    ],
)
def test_a_lens_for_another_model_is_refused(tiny, tmp_path, config, message):
    with pytest.raises(InputError, match=message):
        tiny.lens(PROMPT, tuned_lens=save_lens(tmp_path, translators(), **config))


def test_revisions_must_agree():
    def check(revision, name="owner/tiny"):
        model = Run(model=name, revision="abc123", layers=np.arange(5))
        config = lens_files.LensConfig("tiny", 64, 4, base_model_revision=revision)
        lens_files.check_config(config, "lens", model, 64)

    for revision in None, "main", "abc123":
        check(revision)
    check("step10", "owner/tiny@step10")
    for revision in "step10", "def456":
        with pytest.raises(InputError, match="this is revision abc123"):
            check(revision)


def test_bad_parameters_are_refused_and_run_nothing(tiny, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    folder = save_lens(tmp_path / "lens", translators())
    good = translators().state_dict()
    for content, message in [
        (good | {"2.bias": torch.full((64,), torch.nan)}, r"2\.bias that are not finite"),
        (good | {"1.weight": torch.zeros(64, 3)}, r"1\.weight is missing, surplus or"),
        (good | {"0.bias": MakesFolder()}, "unsafe"),
        (torch.zeros(3), "damaged"),
    ]:
        torch.save(content, folder / "params.pt")
        with pytest.raises(InputError, match=message):
            tiny.lens(PROMPT, tuned_lens=folder)
    assert not (tmp_path / "made").exists()
    (folder / "params.pt").unlink()
    with pytest.raises(InputError, match="no finished lens"):
        tiny.lens(PROMPT, tuned_lens=folder)
    shutil.rmtree(folder)
    with pytest.raises(InputError, match="no folder"):
        tiny.lens(PROMPT, tuned_lens=folder)


def test_sublayers_are_refused(tiny, tmp_path):
    with pytest.raises(InputError, match="only for whole blocks"):
        tiny.lens(PROMPT, sublayers=True, tuned_lens=save_lens(tmp_path, translators()))

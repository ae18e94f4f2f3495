"""Work is shared between edits and between words, and sharing it changes no result."""

from contextlib import contextmanager
from itertools import count, zip_longest

import numpy as np
import pytest
import torch

from tests.helpers.families import grid_error, word_error
from thinkin.core import InputError, ThinkinError, load
from thinkin.core.probes.query import LensQuery
from thinkin.core.readout import grids
from thinkin.core.results.partial import PartialGrid, cell_arrays

BASE = "The music is in the night, and the night is in the music"
WORDS = {"en": "night owl", "ja": "音楽家", "fr": "musique"}


@pytest.fixture
def model(tiny_folder):
    return load(tiny_folder, device="cpu")


@contextmanager
def tokens_run(model):
    """The shape of each batch that the model is given."""
    shapes = []
    embedding = model.runner.network.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda _, args: shapes.append(args[0].shape)):
        yield shapes


def assert_fresh(grid, tiny_folder, **settings):
    fresh = load(tiny_folder, device="cpu").lens(grid.prompt, **settings)
    assert grid.token_ids == fresh.token_ids
    assert grid.vocabulary == fresh.vocabulary
    for name, array in cell_arrays(fresh).items():
        np.testing.assert_allclose(cell_arrays(grid)[name], array, atol=2e-4, err_msg=name)
    for label, word in fresh.words.items():
        np.testing.assert_allclose(grid.words[label].logprob, word.logprob, atol=1e-3)


@pytest.mark.parametrize(
    "edited", [BASE + " too", BASE[:-10], BASE.replace("and", "but"), "X" + BASE, BASE, ""]
)
def test_an_edit_runs_only_what_is_new_and_equals_a_fresh_grid(model, tiny_folder, edited):
    before = model.lens(BASE, pins=[7]).token_ids
    with tokens_run(model) as shapes:
        ids = model.lens(edited, pins=[7]).token_ids
    shared = next(n for n in range(len(ids), -1, -1) if ids[:n] == before[:n])
    assert sum(shape.numel() for shape in shapes) == len(ids) - shared
    assert_fresh(model.lens(edited, pins=[7], words=WORDS), tiny_folder, pins=[7], words=WORDS)


@pytest.mark.parametrize("settings", [{"top_k": 9}, {"pins": [3, 9]}, {"sublayers": True}])
def test_other_settings_do_not_reuse_stale_cells(model, tiny_folder, settings):
    model.lens(BASE, pins=[3]).entropy[:] = -1
    assert_fresh(model.lens(BASE + "!", **settings), tiny_folder, **settings)


def test_cancelling_at_any_point_leaves_the_next_grid_right(model, tiny):
    class Cancelled(Exception):
        pass

    for stop in count():
        model.lens(BASE)
        calls = count()

        def checkpoint(calls=calls, stop=stop):
            if next(calls) == stop:
                raise Cancelled

        model.runner.stop_if_cancelled = checkpoint
        try:
            model.lens(BASE[:30] + "X and so on", words=WORDS)
            break
        except Cancelled:
            model.runner.stop_if_cancelled = lambda: None
        grid = model.lens(BASE[:30] + "X and" if stop % 2 else BASE + "?", words={"ja": "音楽家"})
        assert grid_error(grid, tiny.runner.network) < 1e-3
        assert word_error(grid.token_ids, grid.words, tiny.runner.network) < 1e-3
    assert stop > 8


def test_interleaved_streams_do_not_mix(model, tiny_folder):
    prompts = BASE * 9, BASE * 5 + "?" + BASE * 4
    streams = [model.stream(LensQuery(p, (("ja", ("音楽家",)),))) for p in prompts]
    for steps in zip(*zip_longest(*streams), strict=True):
        assert len(steps) > 2
        last = [step for step in steps if isinstance(step, PartialGrid)][-1]
        assert last.ready.all()
        assert_fresh(last.grid, tiny_folder, words={"ja": "音楽家"})


def test_a_slow_models_cells_do_not_wait_for_its_words(model, tiny_folder, monkeypatch):
    monkeypatch.setattr(grids, "LARGE_MODEL", 0)
    model.forget()
    steps = model.stream(LensQuery("night", (("ja", ("音楽家",)),)))
    with tokens_run(model) as shapes:
        first = next(steps)
    assert first.ready.all() and not first.grid.words and len(shapes) == 1
    (last,) = steps
    assert_fresh(last.grid, tiny_folder, words={"ja": "音楽家"})


def test_the_prompt_runs_once_for_all_its_words(model):
    with tokens_run(model) as shapes:
        scores = model.score([BASE * 4], {label: [word] for label, word in WORDS.items()})
    sequences = [ids for word in scores.words[0].values() for ids in word.sequences]
    branches = {ids[:n] for ids in sequences for n in range(1, len(ids))}
    assert [shape.numel() for shape in shapes] == [len(scores.token_ids[0]) + len(branches)]


def test_a_score_does_not_depend_on_its_neighbours(model):
    prompts = [BASE * 2 + "x" * n for n in range(11)] + ["", "a"]
    scores = model.score(prompts, {"ja": ["音楽家"] * len(prompts)})
    for ids, words in zip(scores.token_ids, scores.words, strict=True):
        assert word_error(ids, words, model.runner.network) < 1e-3


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("can't allocate memory: 9 bytes")],
)
def test_a_batch_is_halved_until_it_fits(model, error):
    prompts = [f"{n} {BASE}" for n in range(8)]
    words = {"en": ["night"] * 8}
    expected = model.score(prompts, words).logprob["en"]
    room = 1

    def allocate(_, args):
        if len(args[0]) > room:
            raise error

    with model.runner.network.get_input_embeddings().register_forward_pre_hook(allocate):
        np.testing.assert_allclose(model.score(prompts, words).logprob["en"], expected, atol=1e-3)
        room = 0
        with pytest.raises(ThinkinError, match=r"out of memory.*--quantize"):
            model.score(prompts, words)
    assert grid_error(model.lens(BASE), model.runner.network) < 1e-3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prompt": "x" * 4096}, "4,097 tokens.*4,096"),
        ({"prompt": "x" * 4094, "words": {"en": "owl"}}, "and its words"),
        ({"prompt": "x" * 1_000_001}, "characters"),
        ({"prompt": "a\udcff"}, "UTF-8"),
        ({"top_k": 101}, "Top k"),
        ({"pins": range(17)}, "pinned"),
        ({"pins": [320]}, "vocabulary"),
        ({"words": {"en": "x" * 201}}, "characters"),
    ],
)
def test_past_a_limit_nothing_runs(tiny, settings, message):
    with tokens_run(tiny) as shapes, pytest.raises(InputError, match=message):
        tiny.lens(**{"prompt": "x"} | settings)
    assert not shapes

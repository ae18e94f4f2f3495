"""Saved results: they come back whole, and a file that is not one is refused plainly."""

import json
import os

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.models import SAVED
from thinkin.core import InputError, ThinkinError, open_result, save_result
from thinkin.core.results import documents
from thinkin.core.results.documents import encode_result

FIXTURES = sorted(SAVED.glob("*/results/*.json"))
LENS = SAVED / "051f5b3" / "results" / "lens.json"


def contains(whole, part):
    """Whether nothing of `part` is lost. Later versions may add keys."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_a_file_of_format_1_always_opens_whole(path):
    saved = json.loads(path.read_bytes())
    assert saved["format"] == 1
    assert contains(json.loads(encode_result(open_result(path)))["runs"], saved["runs"])


@pytest.mark.parametrize("prompt", ["", 'NaN \x1b[2J "音楽" \u2028'])
def test_a_grid_comes_back_exactly_from_strict_json(tiny, tmp_path, prompt):
    grid = tiny.lens(prompt, words={"ja": ["音楽", "夜"]}, pins=[319], sublayers=True)
    save_result([grid, grid], path := tmp_path / "new" / "結果.json")
    document = json.loads(path.read_bytes(), parse_constant=pytest.fail)
    assert (document["format"], document["kind"], len(document["runs"])) == (1, "lens", 2)
    again = open_result(path)[1]
    assert (again.prompt, again.vocabulary) == (prompt, grid.vocabulary)
    assert np.array_equal(again.top_probs, grid.top_probs)
    assert np.array_equal(again.pins[319].rank, grid.pins[319].rank)
    assert encode_result([again]) == encode_result([grid])


def test_a_number_that_is_not_finite_is_never_written(tmp_path):
    (grid,) = open_result(LENS)
    broken = msgspec.structs.replace(grid, entropy=grid.entropy * np.nan)
    with pytest.raises(ValueError, match="not finite"):
        save_result([broken], tmp_path / "out.json")
    assert not (tmp_path / "out.json").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_result_that_windows_redirected_opens(tmp_path, encoding):
    (tmp_path / "out.json").write_text(LENS.read_text("utf-8"), encoding, newline="\r\n")
    assert encode_result(open_result(tmp_path / "out.json")) == encode_result(open_result(LENS))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b"[]", "damaged"),
        (b"\x80\x04\x95pickle", "damaged"),
        (LENS.read_bytes()[:999], "damaged"),
        (b'{"format": 1, "kind": "lens", "runs": []}', "no runs"),
        (b'{"format": 1, "x": ' + b"[" * 100_000, "damaged"),
        (b'{"format": 2, "kind": {"new": 1}, "runs": 3}', "format 2.*Upgrade"),
    ],
    ids=range(7),
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "out.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_result(tmp_path / "out.json")


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_value_is_refused_or_leaves_a_whole_result(tmp_path_factory, path, random):
    node = document = json.loads(path.read_bytes())
    for _ in range(random.randint(3, 7)):
        if isinstance(node, dict | list) and node:
            parent, key = node, random.choice([*node] if isinstance(node, dict) else [0, -1])
            node = parent[key]
    parent[key] = random.choice([None, "x", -1, 0.5, 10**30, [], [[]], {}, True])
    damaged = tmp_path_factory.getbasetemp() / "damaged.json"
    damaged.write_text(json.dumps(document))
    try:
        runs = open_result(damaged)
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert len(runs[0].layers) == len(document["runs"][-1]["layers"])
        assert json.loads(encode_result(runs))["runs"]


def test_a_missing_or_oversized_file_is_refused(tmp_path, monkeypatch):
    for path in tmp_path, tmp_path / "absent.json":
        with pytest.raises(InputError, match="Cannot read"):
            open_result(path)
    monkeypatch.setattr(documents, "MAX_RESULT_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        open_result(LENS)


def test_a_full_disk_leaves_the_old_file_as_it_was(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "out.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ThinkinError, match="No space left"):
        save_result(open_result(LENS), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]

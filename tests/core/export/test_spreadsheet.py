import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.made import AWKWARD, made_grid, made_study, read_table
from thinkin.core.export import Window, export
from thinkin.core.export.spreadsheet import encode_csv


def values(path, measure):
    return [float(row["value"]) for row in read_table(path, measure)]


def test_a_models_grid_comes_back_exactly(tiny, tmp_path):
    grid = tiny.lens("音楽 =1", top_k=3)
    export([grid], path := tmp_path / "grid.csv")
    ids, probabilities = np.zeros_like(grid.top_ids), np.zeros_like(grid.top_probs)
    for row in read_table(path, "top_probability"):
        cell = int(row["layer"]), int(row["position"]), int(row["label"]) - 1
        ids[cell], probabilities[cell] = int(row["token_id"]), float(row["value"])
        assert int(row["input_id"]) == grid.token_ids[cell[1]]
    assert (ids == grid.top_ids).all()
    assert (probabilities == grid.top_probs).all()
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")


def test_everything_in_a_grid_is_in_its_table(tmp_path):
    export([grid := made_grid()], path := tmp_path / "grid.csv")
    arrays = {
        "entropy": grid.entropy,
        "kl": grid.kl,
        "next_logprob": grid.next_token.logprob,
        "next_rank": grid.next_token.rank,
        "pin_logprob": grid.pins[0].logprob,
        "pin_rank": grid.pins[0].rank,
        "language_share": list(grid.languages.values()),
        "word_logprob": [word.logprob for word in grid.words.values()],
        "shift_vector": grid.shift.vector,
    }
    for measure, array in arrays.items():
        assert values(path, measure) == pytest.approx(np.ravel(array)), measure
    assert {row["layer"] for row in read_table(path, "kl")} == {"0", "0.5", "1", "1.5", "2"}
    assert [row["token_id"] for row in read_table(path, "next_rank")][:2] == ["1", "2"]
    texts = {row["measure"]: row["text"] for row in read_table(path)}
    assert (texts["revision"], texts["lens"], texts["overlap"]) == ("abc123", grid.lens, "ja")
    assert "en toward ja" in texts["shift"]


def test_a_window_keeps_positions_their_numbers_and_says_what_is_missing(tmp_path):
    export([grid := made_grid(positions=6)], path := tmp_path / "a.csv", window=Window(1.5, -2))
    assert values(path, "entropy") == pytest.approx(grid.entropy[3:, 4:].ravel())
    assert {row["position"] for row in read_table(path, "next_rank")} == {"4"}
    assert [row["text"] for row in read_table(path, "note")] == [
        "Layers below 2a are left out.",
        "Only positions 4 to 5 of 6 are included.",
    ]


def test_a_studys_items_average_to_its_curves(tmp_path):
    export([made_study()], path := tmp_path / "study.csv")
    for items, means in ("item", "mean_probability"), ("item_control", "mean_control"):
        by_item = np.exp(values(path, f"{items}_logprob")).reshape(4, -1)
        assert by_item.mean(axis=0) == pytest.approx(values(path, means))
    assert values(path, "accuracy") == [np.mean(values(path, "item_correct"))]


def test_only_numbers_start_with_a_sign(tmp_path):
    for runs in [made_grid(model="=cmd")], *([made_study(text=t, model=t)] for t in AWKWARD):
        export(runs, path := tmp_path / "table.csv")
        rows = read_table(path)
        assert any(row["value"].startswith("-") for row in rows)
        for row in rows:
            float(row.pop("value") or 0)
            assert not any(cell.startswith(tuple("=+-@＝")) for cell in row.values())
        assert b"\x1b" not in path.read_bytes()


@given(st.text('=+-@;," \t\r\na'), st.sampled_from(",;"))
def test_no_text_becomes_a_formula_at_either_delimiter(text, delimiter):
    table = encode_csv(["a", "b"], [{"a": 0, "b": text}]).decode("utf-8-sig")
    _, row = csv.reader(io.StringIO(table), delimiter=delimiter)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)


def test_a_long_prompt_is_split_to_fit_excels_cells(tmp_path):
    export([made_grid(prompt="=" * 40_000)], path := tmp_path / "long.csv")
    pieces = [row["text"] for row in read_table(path, "prompt")]
    assert max(map(len, pieces)) < 32_767
    assert "".join(piece.removeprefix("'") for piece in pieces) == "=" * 40_000

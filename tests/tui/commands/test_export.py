import subprocess
import sys

import pytest

from tests.helpers.made import made_grid, made_study, read_table
from thinkin.core import save_result
from thinkin.tui.cli import run


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_result([made_grid()], "lens.json")
    save_result([made_study()], "study.json")
    (tmp_path / "link.csv").symlink_to("lens.json")


def test_it_exports_a_part_and_prints_nothing(tmp_path, capsys):
    part = ["--from-layer", "2a", "--positions=-1:"]
    assert run(["export", "lens.json", "-o", "new/OUT.CSV", *part]) == 0
    rows = read_table(tmp_path / "new" / "OUT.CSV", "entropy")
    assert [(row["layer"], row["position"]) for row in rows] == [("1.5", "2"), ("2", "2")]
    assert capsys.readouterr() == ("", "")


def test_a_prompt_of_one_token_has_no_next_token_and_still_exports(tmp_path):
    save_result([made_grid(("a",), 1, words={}, pins={}, languages={})], "one.json")
    assert run(["export", "one.json", "-o", "one.csv"]) == 0
    assert run(["export", "one.json", "-o", "one.svg", "--colour", "next-rank"]) == 0
    assert not read_table(tmp_path / "one.csv", "next_rank")


def test_it_warns_of_a_table_that_excel_would_cut_short(monkeypatch, capsys):
    monkeypatch.setattr("thinkin.tui.commands.export.EXCEL_ROWS", 10)
    assert run(["export", "study.json", "-o", "out.csv"]) == 0
    assert "Excel opens only 10" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lens.json -o ./lens.json", "is an input"),
        ("lens.json -o link.csv", "is an input"),
        ("lens.json -o out.gif", ".csv, .svg, .png, .pdf, .html"),
        ("missing.json -o out.csv", "Cannot read"),
        ("lens.json -o out.png --colour heat", "pin-0-rank, share-en, share-ja, language"),
        ("lens.json -o out.png --from-layer 3", "between 0 and 2"),
        ("lens.json -o out.png --from-layer nan", "give a layer"),
        ("lens.json -o out.png --positions 7:", "0 to 2"),
        ("lens.json -o out.png --positions 7", "A:B"),
        ("lens.json -o out.json --from-layer 1", "whole result"),
        ("study.json -o out.png --colour kl", "no heatmap"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(arguments, message, tmp_path, capsys):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(["export", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_table_needs_no_matplotlib_and_a_figure_no_pyplot_or_torch():
    script = """
import sys
from thinkin.tui.cli import run
assert run(["export", "study.json", "-o", "out.csv"]) == 0
assert "matplotlib" not in sys.modules
assert run(["export", "study.json", "-o", "out.svg"]) == 0
assert not {"torch", "matplotlib.pyplot"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0

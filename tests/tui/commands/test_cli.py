"""`thinkin lens`, `view` and `doctor`, and how every command reports errors."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from rich.console import Console

from tests.helpers.terminal import THINKIN
from thinkin.core import open_result
from thinkin.core.support.errors import describe
from thinkin.tui.cli import COMMANDS, run
from thinkin.tui.diagnosis import check_terminal


def test_json_is_the_documented_one_and_equals_the_api(tiny, tiny_folder, tmp_path, capfd):
    saved = tmp_path / "new" / "grid.json"
    arguments = ["--word", "ja=音楽", "--top-k", "3", "--json", "-o", str(saved)]
    assert (
        run(["lens", "the music", "-m", str(tiny_folder), "-m", str(tiny_folder), *arguments]) == 0
    )
    printed = capfd.readouterr().out
    document = json.loads(printed, parse_constant=pytest.fail)
    assert printed == saved.read_text()
    assert (document["format"], document["kind"], len(document["runs"])) == (1, "lens", 2)
    entry, grid = document["runs"][0], tiny.lens("the music", 3, words={"ja": "音楽"})
    assert entry["layers"] == [0, 1, 2, 3, 4]
    assert entry.keys() >= {"revision", "dtype", "quantize", "device", "seed", "versions"}
    np.testing.assert_allclose(entry["top_probs"], grid.top_probs, atol=1e-5)
    np.testing.assert_allclose(entry["words"]["ja"]["logprob"], grid.words["ja"].logprob, atol=1e-4)


def test_standard_input_is_taken_exactly_and_drawn_as_text(
    tiny_folder, tmp_path, monkeypatch, capfd
):
    prompt = "\ufeff a\r\n\x1b[31m[/INST] \n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(prompt.encode())))
    assert run(["lens", "-", "-m", str(tiny_folder), "-o", str(tmp_path / "a.json")]) == 0
    assert open_result(tmp_path / "a.json")[0].prompt == prompt
    drawn = capfd.readouterr().out
    assert "⏎" in drawn
    assert "\x1b" not in drawn


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["lens", "x", "--word", "night"], "LANG=TEXT"),
        (["lens", "x", "--top-k", "0"], "between 1 and 100"),
        (["lens", "x" * 1_000_001], "limit is 1,000,000"),
        (["lens", "caf\udce9"], "not valid UTF-8"),
        (["lens", "x", "--preset", "tiny"], "paper, paper-7b, small"),
        (["lens", "x", "-m", "./no\x1bwhere"], "no folder ./no␛where"),
        (["lens", "x", "--device", "tpu"], "no device 'tpu'"),
        (["lens", "x", "-o", "figure.png"], "thinkin export"),
        (["lens", "x", "--colour", "rainbow"], "no measure rainbow"),
        (["lens"], "required: prompt"),
        (["lense", "x"], "invalid choice"),
        (["-m", "a/b", "lens"], "command first"),
        (["view", "absent.json"], "absent.json"),
        ([], "needs a terminal"),
    ],
)
def test_bad_input_is_one_message_and_status_2(arguments, cause, capfd):
    assert run(arguments) == 2
    out, error = capfd.readouterr()
    assert out == ""
    assert error.count("\n") == 1
    assert cause in error


def test_debug_adds_the_traceback(capfd):
    assert run(["--debug", "view", "absent.json"]) == 2
    assert "Traceback" in capfd.readouterr().err


def test_a_later_failure_keeps_the_finished_models(tiny_folder, tmp_path):
    saved = tmp_path / "a.json"
    assert run(["lens", "x", "-m", str(tiny_folder), "-m", "./absent", "-o", str(saved)]) == 2
    assert len(open_result(saved)) == 1


def test_a_full_disk_is_named_and_the_result_is_still_printed(tiny_folder, capfd):
    assert run(["lens", "x", "-m", str(tiny_folder), "--json", "-o", "/dev/full"]) == 1
    out, error = capfd.readouterr()
    assert json.loads(out)["kind"] == "lens"
    assert "No space left" in error


@pytest.mark.parametrize("form", [["--json"], []])
def test_a_closed_pipe_is_quiet_and_the_file_is_still_saved(
    tiny_folder, tmp_path, monkeypatch, capfd, form
):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed)
        with pytest.raises(SystemExit, match="1"):
            sys.exit(
                run(["lens", "x", "-m", str(tiny_folder), *form, "-o", str(tmp_path / "a.json")])
            )
    assert capfd.readouterr().err == ""
    assert open_result(tmp_path / "a.json")[0].prompt == "x"


def test_no_message_shows_a_hub_token():
    secret = "hf_" + "aB3" * 12
    assert secret not in describe(RuntimeError(f"Illegal header value b'Bearer {secret}'"))


def test_every_help_is_free_of_torch():
    code = (
        "import contextlib, sys; from thinkin.tui.cli import run\n"
        f"for command in [], *([name] for name in {list(COMMANDS)}):\n"
        "    with contextlib.suppress(SystemExit): run([*command, '--help'])\n"
        "sys.exit('torch' in sys.modules or 'textual' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert result.returncode == 0
    assert result.stdout.count("usage: thinkin") == len(COMMANDS) + 1


def test_doctor_gives_a_remedy_for_each_problem(monkeypatch, capfd):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.get_token", lambda: None)
    monkeypatch.setenv("COLUMNS", "400")
    assert run(["doctor"]) == 0
    lines = capfd.readouterr().out.splitlines()
    for expected in "8-bit works", "4-bit works", "cpu: ", "Llama-2-13b-hf: needs", "hf auth login":
        assert any(expected in line for line in lines)
    problems = [number for number, line in enumerate(lines) if line.startswith("  ! ")]
    assert problems
    assert all(lines[number + 1].startswith("    ") for number in problems)


@pytest.mark.parametrize("installed", [True, False])
def test_doctor_says_nothing_of_a_tmux_on_another_machine(monkeypatch, tmp_path, installed):
    monkeypatch.setenv("TMUX", f"{tmp_path / 'absent'},1,0")
    if not installed:
        monkeypatch.setenv("PATH", str(tmp_path))
    texts = [diagnosis.text for diagnosis in check_terminal(Console(force_terminal=True))]
    assert texts
    assert not any("tmux" in text for text in texts)


def test_lens_shows_what_each_part_of_a_block_adds(tiny, tiny_folder, capfd):
    assert run(["lens", "the", "-m", str(tiny_folder), "--sublayers", "--pin", " the"]) == 0
    (track,) = tiny.lens("the", pins=[" the"], sublayers=True).pins.values()
    attention, mlp = np.diff(track.logprob[-3:, -1])
    rows = [line.split() for line in capfd.readouterr().out.splitlines()]
    assert ["4", f"{attention:+.2f}", f"{mlp:+.2f}"] in rows


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.parametrize(
    "arguments",
    [
        ["lens", "-"],
        ["view", "huge"],
        ["export", "huge", "-o", "a.csv"],
        ["study", "--task", "cloze", "--target", "ja", "--words", "huge"],
        ["sweep", "huge", "-o", "out"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_input_past_a_limit_is_refused_in_little_memory(arguments, tmp_path):
    with (tmp_path / "huge").open("wb+") as huge:
        huge.truncate(20 * 10**9)
        result = subprocess.run(
            ["sh", "-c", 'ulimit -v 1000000; exec "$@"', "sh", THINKIN, *arguments],
            stdin=huge,
            capture_output=True,
            text=True,
            cwd=tmp_path,
        )
    assert result.returncode == 2, result.stderr
    assert "limit" in result.stderr or " over " in result.stderr


@pytest.mark.parametrize("arguments", [[], ["lens", "music"]])
def test_windows_gets_one_line(monkeypatch, capfd, arguments):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "win32")
        assert run(arguments) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "WSL" in line and "SSH" in line


def test_the_remedy_for_an_unwritable_cache_moves_nothing_else(monkeypatch, tmp_path):
    from thinkin.core.study import store

    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    chunk = store.Chunk([], 0, {})
    assert "THINKIN_CACHE" in store.keep("key", chunk)
    monkeypatch.setenv("THINKIN_CACHE", str(tmp_path / "elsewhere"))
    assert store.keep("key", chunk) is None
    assert store.recall("key") == chunk


def test_a_command_leaves_no_chatter_and_no_temporary_file(tiny_folder, tmp_path):
    result = subprocess.run(
        [THINKIN, "lens", "music", "--json", "-m", tiny_folder, "--quantize", "8bit"],
        capture_output=True,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout)["runs"][0]["prompt"] == "music"
    assert not list(tmp_path.glob("tmp*"))

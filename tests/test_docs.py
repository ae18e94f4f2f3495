"""The docs' examples run, and their links and table of keys are true."""

import io
import re
import shlex
import sys
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from tests.helpers.models import ROOT, save_tiny_model
from thinkin.core.hub.files import ModelFiles
from thinkin.core.loading import loader
from thinkin.data.config import read_config
from thinkin.data.folders import config_file
from thinkin.tui.cli import COMMANDS, _parser_for, run
from thinkin.tui.keys import SECTIONS, check_keymap, keys_for

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), flags=re.S)


def commands(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    lines = (line.rpartition(" | ")[2] for line in text.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("thinkin")]


def key_table():
    return "".join(
        f"\n## {title}\n\n| Keys | Action | What it does |\n|---|---|---|\n"
        + "".join(
            f"| {' '.join(f'`{key}`' for key in keys_for(b.id, {}))} | `{b.id}` | {b.tooltip} |\n"
            for b in bindings
        )
        for title, bindings in SECTIONS.items()
    )


def test_the_table_of_keys_is_the_apps():
    assert (ROOT / "docs" / "keys.md").read_text().endswith(key_table())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r'(?:\]\(|src=")(?!https?:|#)([^)"#]+)', page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """Deep enough for every layer that the docs name, with every token that they pin."""
    folder = save_tiny_model(tmp_path_factory.mktemp("docs") / "model", layers=12, hidden_size=32)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens([" Paris"])
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, stand_in, tmp_path, monkeypatch):
    """Every model is a tiny one, studies are cut short, and the explorer is not opened."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loader, "obtain", lambda *_, **__: ModelFiles(stand_in))
    monkeypatch.setattr("thinkin.tui.commands.batch.name_errors", lambda _: ())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"The Eiffel Tower is in")))
    Path("book.txt").write_text("A page of a book. " * 200)
    for text in blocks(page, "toml"):
        if page.name == "sweeps.md":
            Path("sweep.toml").write_text(f"limit = 1\n{text}")
        else:
            config_file().parent.mkdir(parents=True, exist_ok=True)
            config_file().write_text(text)
            check_keymap(read_config().keys)
    shorter = {
        "study": ["--limit", "2"],
        "paper": ["--limit", "1", "--no-control"],
        "fit": ["--steps", "1"],
    }
    for arguments in commands(page):
        name = arguments[0] if arguments and arguments[0] in COMMANDS else None
        if name in (None, "view", "doctor") or (name == "paper" and Path("results").exists()):
            assert _parser_for(arguments).parse_known_args(arguments)[1] == []
        else:
            assert run([*arguments, *shorter.get(name, [])]) == 0, arguments
    exec("\n".join(blocks(page, "python")), {})

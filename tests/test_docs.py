"""The docs' examples run, and their links and table of keys are true."""

import io
import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from msgspec.structs import asdict
from tokenizers import Tokenizer

from tests.helpers.models import ROOT, save_tiny_model
from thinkin.core.hub.files import ModelFiles
from thinkin.core.loading import loader
from thinkin.data.config import read_config
from thinkin.data.folders import config_file
from thinkin.data.wordlist import read_words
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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.M)
    return {"", *(re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings)}


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    links = [
        (page, (page.parent / (path or page.name)).resolve(), anchor)
        for page in (*PAGES, ROOT / "CHANGELOG.md")
        for path, anchor in re.findall(
            r'(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)', page.read_text()
        )
    ]
    assert {target for page, target, _ in links if page == PAGES[0]} >= {*PAGES[1:]}
    for page, target, anchor in links:
        assert target.exists() and (not anchor or anchor in anchors(target)), (page, target, anchor)


def test_no_example_escapes_by_its_language():
    fences = [line for page in PAGES for line in re.findall(r"^ *```(.*)", page.read_text(), re.M)]
    assert {*fences[::2]} == {"python", "sh", "toml", "csv", "text"}
    assert {page.name for page in PAGES if not examples(page)} == {
        *("accuracy.md", "method.md", "performance.md")
    }


def examples(page):
    return [
        *commands(page),
        *(text for kind in ("python", "toml", "csv") for text in blocks(page, kind)),
    ]


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """Deep enough for every layer that the docs name, with every token that they pin."""
    folder = save_tiny_model(tmp_path_factory.mktemp("docs") / "model", layers=12, hidden_size=32)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens([" Paris"])
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, stand_in, registries, tmp_path, monkeypatch):
    """Every model is a tiny one, studies are cut short, and the explorer is not opened."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loader, "obtain", lambda *_, **__: ModelFiles(stand_in))
    monkeypatch.setattr("thinkin.tui.commands.batch.name_errors", lambda _: ())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"The Eiffel Tower is in")))
    Path("book.txt").write_text("A page of a book. " * 200)
    usual = read_config()
    for text in blocks(page, "toml"):
        if page.name == "sweeps.md":
            Path("sweep.toml").write_text(f"limit = 1\n{text}")
        else:
            config_file().parent.mkdir(parents=True, exist_ok=True)
            config_file().write_text(text)
            check_keymap((config := read_config()).keys)
            assert tomllib.loads(text).keys() == {
                k for k, v in asdict(config).items() if v != getattr(usual, k)
            }
    for text in blocks(page, "csv"):
        Path("words.csv").write_text(text)
        words = read_words("words.csv")
        assert (len(words.concepts), words.notes) == (text.count("\n") - 1, ())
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

"""The docs' examples run, and their links and table of keys are true."""

import re
import shlex
from pathlib import Path

import pytest

from thinkin.tui.cli import _parser_for
from thinkin.tui.keys import SECTIONS, keys_for

ROOT = Path(__file__).parents[1]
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


@pytest.mark.parametrize("arguments", [c for page in PAGES for c in commands(page)], ids=" ".join)
def test_every_command_shown_is_understood(arguments):
    arguments = list(arguments)
    _, unknown = _parser_for(arguments).parse_known_args(arguments)
    assert unknown == []

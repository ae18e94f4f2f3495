"""Built-in prompts and the user's prompt files."""

import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thinkin.data.errors import InputError
from thinkin.data.files import MAX_ROWS
from thinkin.data.prompts import (
    PromptEntry,
    culture_prompts,
    paper_prompts,
    read_prompts,
    task_prompts,
    translations,
)
from thinkin.data.wordlist import builtin_words


def read(folder: Path, name: str, text: str) -> list[PromptEntry]:
    (folder / name).write_bytes(text.encode())
    return read_prompts(folder / name)


def test_paper_prompts() -> None:
    entries = paper_prompts()
    lines = [
        'Français: "musique" - 日本語: "',
        'Français: "principe" - 日本語: "',
        '"__"は、基本的なルールや信念です。答え: "',
    ]
    assert [entry.text.split("\n")[-1] for entry in entries] == lines * 2
    assert [entry.text.count("\n") for entry in entries] == [0, 0, 0, 4, 4, 2]
    assert entries[0].words == {"en": "music", "ja": "音楽", "fr": "musique"}


def test_culture_prompts_track_both_answers() -> None:
    assert culture_prompts()[0].words == {"local": "四|4|４|April", "rival": "九|9|９|September"}


def test_task_prompts_cover_every_pair_once() -> None:
    entries = task_prompts()
    assert len({entry.text for entry in entries}) == (12 + 4 + 4) * len(builtin_words().concepts)
    assert entries[0].words == {"en": "music", "ja": "音楽", "fr": "musique"}


def test_translations() -> None:
    dog = {"en": "dog", "fr": "chien", "ja": "犬", "zh": "狗"}
    assert translations(" Dog") == translations("犬") == translations("hound") == dog
    assert translations("zeugma") is None


def test_text_keeps_spaces_and_drops_line_ends(tmp_path: Path) -> None:
    entries = read(tmp_path, "mine.txt", '\ufeffone \r\n\r\n  two: "\na\u2028b')
    assert [entry.text for entry in entries] == ["one ", '  two: "', "a\u2028b"]
    assert entries[0].group == "mine.txt"


def test_json_lines(tmp_path: Path) -> None:
    text = (
        '"a "\n\n{"text": "b", "id": 1}\n{"prompt": "c", "words": {"en": ["x", "y"]}, "title": "T"}'
    )
    assert read(tmp_path, "p.jsonl", text) == [
        PromptEntry("a ", {}, "p.jsonl"),
        PromptEntry("b", {}, "p.jsonl"),
        PromptEntry("c", {"en": "x|y"}, "p.jsonl", "T"),
    ]


def test_table(tmp_path: Path) -> None:
    text = 'Prompts\nid;Title;Prompt;English;ja\n1;T;"a\r\nb ";x | y;\n2;; c ;;水\n'
    assert read(tmp_path, "p.csv", text) == [
        PromptEntry("a\nb ", {"en": "x|y"}, "p.csv", "T"),
        PromptEntry(" c ", {"ja": "水"}, "p.csv"),
    ]


def test_a_space_after_every_comma_is_not_part_of_the_prompt(tmp_path: Path) -> None:
    assert read(tmp_path, "p.csv", "en, prompt\nx, The word is \n")[0].text == "The word is "


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.txt", "\n \n", "has no prompts"),
        ("p.jsonl", '"a"\n{"prompt": ', "line 2"),
        ("p.jsonl", '{"prompt": 3}', "line 1: Expected `str"),
        ("p.jsonl", '{"question": "a"}', "line 1: no prompt"),
        ("p.csv", "en,ja\na,b\n", "no header row"),
        ("p.csv", "prompt,en\na,b\n,c\n", "row 3: no prompt"),
        ("p.csv", "prompt\nYes, and\n", "row 2: 2 cells"),
        ("p.csv", "prompt,Prompt\na,b\n", "two 'prompt' columns"),
    ],
)
def test_bad_files(tmp_path: Path, name: str, text: str, message: str) -> None:
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path, name, text)


def test_row_limit(tmp_path: Path) -> None:
    assert len(read(tmp_path, "p.txt", "a\n" * MAX_ROWS)) == MAX_ROWS
    with pytest.raises(InputError, match="more than 100,000"):
        read(tmp_path, "p.txt", "a\n" * (MAX_ROWS + 1))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(prompts=st.lists(st.text('aé水 \t\n,;"').filter(str.strip), min_size=1, max_size=5))
def test_prompt_text_is_never_changed(
    tmp_path_factory: pytest.TempPathFactory, prompts: list[str]
) -> None:
    table = io.StringIO()
    csv.writer(table).writerows([("prompt", "en"), *((prompt, "x") for prompt in prompts)])
    files = {"p.csv": table.getvalue(), "p.jsonl": "\n".join(map(json.dumps, prompts))}
    for name, text in files.items():
        entries = read(tmp_path_factory.getbasetemp(), name, text)
        assert [entry.text for entry in entries] == prompts


def test_a_null_word_is_left_out(tmp_path):
    (path := tmp_path / "p.jsonl").write_text('{"prompt": "a", "words": {"en": "b", "ja": null}}')
    assert read_prompts(path)[0].words == {"en": "b"}

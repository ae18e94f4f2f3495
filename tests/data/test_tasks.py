"""Few-shot prompts."""

import os
import subprocess
import sys
from typing import Any

import pytest

from thinkin.data.errors import InputError
from thinkin.data.tasks import TaskItem, build_items
from thinkin.data.wordlist import Concept, WordList, builtin_words

PAIR = WordList(
    "pair.csv",
    ("en", "fr", "ja"),
    (
        Concept(
            2,
            {"en": ("water", "aqua"), "fr": ("eau",), "ja": ("水",)},
            {"fr": '"__" se boit.', "ja": '"__"は、飲むものです。'},
        ),
        Concept(
            3,
            {"en": ("fire",), "fr": ("feu",), "ja": ("火",)},
            {"fr": '"__" brûle.', "ja": '"__"は、熱いものです。'},
        ),
    ),
)


def items(words: WordList, **options: Any) -> list[TaskItem]:
    defaults = {"task": "translation", "source": "fr", "target": "ja", "track": ["en"]}
    return build_items(words, **defaults | options)


def french_japanese(pairs: list[tuple[str, str]]) -> WordList:
    concepts = (Concept(row, {"fr": (a,), "ja": (b,)}, {}) for row, (a, b) in enumerate(pairs, 2))
    return WordList("list.csv", ("fr", "ja"), tuple(concepts))


@pytest.mark.parametrize(
    ("task", "target", "prompt"),
    [
        ("translation", "ja", 'Français: "feu" - 日本語: "火"\nFrançais: "eau" - 日本語: "'),
        ("repetition", "ja", '日本語: "火" - 日本語: "火"\n日本語: "水" - 日本語: "'),
        ("cloze", "ja", '"__"は、熱いものです。答え: "火"\n"__"は、飲むものです。答え: "'),
        ("cloze", "fr", '"__" brûle. Réponse: "feu"\n"__" se boit. Réponse: "'),
    ],
)
def test_prompt_text(task: str, target: str, prompt: str) -> None:
    assert items(PAIR, task=task, target=target, shots=1)[0].prompt == prompt


@pytest.mark.parametrize(("task", "shots"), [("translation", 4), ("repetition", 4), ("cloze", 2)])
def test_default_examples_are_other_rows(task: str, shots: int) -> None:
    for item in items(builtin_words(), task=task):
        examples = item.prompt.split("\n")[:-1]
        assert len(examples) == len(set(examples)) == shots
        assert not any(line.endswith(f'"{item.words["ja"][0]}"') for line in examples)


def test_synonyms_only_on_request() -> None:
    assert items(PAIR, shots=0)[0].words == {"en": ("water",), "ja": ("水",)}
    assert items(PAIR, shots=0, synonyms=True)[0].words["en"] == ("water", "aqua")


def test_only_the_seed_changes_the_examples() -> None:
    def prompts(**options: Any) -> list[str]:
        return [item.prompt for item in items(builtin_words(), **options)][:5]

    assert prompts() == prompts(limit=5) == prompts(track=["zh"], synonyms=True)
    assert set(prompts()).isdisjoint(prompts(seed=1))


def test_prompts_do_not_depend_on_the_hash_seed() -> None:
    command = [sys.executable, "-c", "from thinkin.data.prompts import *; print(paper_prompts())"]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"
    )
    assert first == second


def test_examples_come_from_the_whole_list() -> None:
    lines = {line for item in items(builtin_words()) for line in item.prompt.split("\n")[:-1]}
    assert len(lines) > 0.9 * len(builtin_words().concepts)


def test_a_repeated_word_is_never_its_own_example() -> None:
    """At this size, drawing and rejecting rows would also take minutes."""
    repeats = [("même", f"語{number}") for number in range(20_000)]
    others = [(f"mot{number}", f"字{number}") for number in range(5)]
    built = items(french_japanese(repeats + others), track=[])
    assert all(item.prompt.count("même") == 1 for item in built[: len(repeats)])


def test_a_missing_cell_matters_only_where_it_is_needed() -> None:
    gap = Concept(9, {"fr": ("air",), "ja": ("空気",)}, {})
    words = WordList("gaps.csv", PAIR.languages, (*PAIR.concepts, gap))
    assert len(items(words, shots=1, track=[])) == 3
    assert len(items(words, shots=1, limit=2)) == 2
    with pytest.raises(InputError, match=r"gaps\.csv, row 9: no en word"):
        items(words, shots=1)
    with pytest.raises(InputError, match="row 9: no ja cloze sentence"):
        items(words, task="cloze", shots=1, track=[])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "poem"}, "Choose from translation, repetition, cloze"),
        ({"source": None}, "needs a source"),
        ({"target": "de"}, "no language 'de'. Choose from en, fr, ja"),
        ({"track": ["zh"]}, "no language 'zh'"),
        ({"task": "cloze", "target": "en"}, "Add a column en_cloze"),
        ({}, "4 examples are needed, but only 1"),
        ({"shots": 10**30}, "but only 1"),
        ({"shots": -1}, "shots must be 0 or more"),
        ({"seed": -1}, "seed must be 0 or more"),
        ({"limit": 0}, "limit must be 1 or more"),
    ],
)
def test_bad_settings(options: dict[str, Any], message: str) -> None:
    with pytest.raises(InputError, match=message):
        items(PAIR, **options)

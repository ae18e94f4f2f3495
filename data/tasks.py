"""The paper's three tasks, as few-shot prompts built from a word list."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from thinkin.data.errors import InputError
from thinkin.data.languages import answer_label, language_name, uses_spaces
from thinkin.data.wordlist import Concept, WordList

TASKS = ("translation", "repetition", "cloze")
DEFAULT_SHOTS = {"translation": 4, "repetition": 4, "cloze": 2}


class TaskItem(msgspec.Struct, frozen=True):
    row: int
    prompt: str
    words: dict[str, tuple[str, ...]]  # the tracked languages, then the target


def translation_line(word: str, source: str, target: str) -> str:
    """A translation line up to its answer's opening quote."""
    return f'{language_name(source)}: "{word}" - {language_name(target)}: "'


def cloze_line(sentence: str, language: str) -> str:
    """A cloze line up to its answer's opening quote."""
    gap = " " if uses_spaces(language) else ""
    return f'{sentence}{gap}{answer_label(language)} "'


class _Template(msgspec.Struct, frozen=True):
    """How one task writes a concept."""

    cloze: bool
    source: str
    target: str

    def question(self, concept: Concept) -> str:
        if self.cloze:
            return cloze_line(concept.cloze[self.target], self.target)
        return translation_line(concept.words[self.source][0], self.source, self.target)

    def solved(self, concept: Concept) -> str:
        return f'{self.question(concept)}{concept.words[self.target][0]}"\n'

    def missing_cell(self, concept: Concept, tracked: Sequence[str] = ()) -> str | None:
        for language in (self.source, self.target, *tracked):
            if language not in concept.words:
                return f"{language} word"
        if self.cloze and self.target not in concept.cloze:
            return f"{self.target} cloze sentence with __ in it"
        return None

    def shown_words(self, concept: Concept) -> set[str]:
        return {concept.words[code][0].casefold() for code in (self.source, self.target)}

    def all_words(self, concept: Concept) -> set[str]:
        spellings = concept.words[self.source] + concept.words[self.target]
        return {word.casefold() for word in spellings}


def build_items(
    words: WordList,
    *,
    task: str,
    source: str | None,
    target: str,
    track: Sequence[str],
    shots: int | None = None,
    seed: int = 0,
    limit: int | None = None,
    synonyms: bool = False,
) -> list[TaskItem]:
    """One item for each of the first `limit` rows. Only translation uses `source`."""
    template = _template(words, task, source, target)
    check_languages(words, track)
    shots = DEFAULT_SHOTS[task] if shots is None else shots
    _check_numbers(shots, seed, limit)
    tracked = tuple(dict.fromkeys((*track, target)))
    pool = _example_pool(words.concepts, template)
    items = []
    for position, concept in enumerate(words.concepts[:limit]):
        where = f"{words.name}, row {concept.row}"
        if missing := template.missing_cell(concept, tracked):
            raise InputError(f"{where}: no {missing}. Fill in the cell or remove the row.")
        own_words = template.all_words(concept)
        drawn = (pool[index] for index in _shuffled(len(pool), f"{seed}:{position}"))
        usable = (line for line, shown in drawn if own_words.isdisjoint(shown))
        examples = list(islice(usable, min(shots, len(pool))))
        if len(examples) < shots:
            raise InputError(
                f"{where}: {shots} examples are needed, but only {len(examples)} other complete "
                "rows have different words. Add rows or ask for fewer shots."
            )
        prompt = "".join(examples) + template.question(concept)
        spellings = {code: concept.words[code][: None if synonyms else 1] for code in tracked}
        items.append(TaskItem(concept.row, prompt, spellings))
    return items


def _template(words: WordList, task: str, source: str | None, target: str) -> _Template:
    if task not in TASKS:
        raise InputError(f"There is no task {task!r}. Choose from {', '.join(TASKS)}.")
    if task != "translation":
        source = target
    elif source is None:
        raise InputError(
            f"Translation needs a source language. Choose from {', '.join(words.languages)}."
        )
    check_languages(words, (source, target))
    if task == "cloze" and not any(target in concept.cloze for concept in words.concepts):
        raise InputError(
            f"The word list {words.name} has no {target} cloze sentences. "
            f"Add a column {target}_cloze, with __ for the word in each sentence."
        )
    return _Template(task == "cloze", source, target)


def check_languages(words: WordList, languages: Sequence[str]) -> None:
    for language in languages:
        if language not in words.languages:
            raise InputError(
                f"The word list {words.name} has no language {language!r}. "
                f"Choose from {', '.join(words.languages)}."
            )


def _check_numbers(shots: int, seed: int, limit: int | None) -> None:
    for name, value, least in (
        ("number of shots", shots, 0),
        ("seed", seed, 0),
        ("limit", limit, 1),
    ):
        if value is not None and value < least:
            raise InputError(f"The {name} must be {least} or more, not {value}.")


def _example_pool(concepts: Sequence[Concept], template: _Template) -> list[tuple[str, set[str]]]:
    """Solved lines with the words they show.

    No word is in two of them, so an item rejects only a few, however much the list repeats.
    """
    pool = []
    seen: set[str] = set()
    for concept in concepts:
        if template.missing_cell(concept) is None:
            shown = template.shown_words(concept)
            if seen.isdisjoint(shown):
                seen |= shown
                pool.append((template.solved(concept), shown))
    return pool


def _shuffled(count: int, seed: str) -> Iterator[int]:
    """A Fisher-Yates shuffle of range(count) that costs only as much as is drawn from it."""
    # Of Random's methods, only random() is promised to be the same in every Python version.
    draw = random.Random(seed).random
    moved: dict[int, int] = {}
    for taken in range(count):
        pick = taken + int(draw() * (count - taken))
        yield moved.get(pick, pick)
        moved[pick] = moved.get(taken, taken)

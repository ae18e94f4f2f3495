"""What a study is to measure."""

import random
from collections.abc import Sequence

import msgspec

from thinkin.core.options import SCORINGS, as_word
from thinkin.core.results import StudyRun, Word
from thinkin.data.errors import InputError
from thinkin.data.languages import language_code
from thinkin.data.tasks import TaskItem, build_items
from thinkin.data.wordlist import WordList, builtin_words, contains_word

BANDS = ("gaussian", "bootstrap")
DEFAULT_TRACK = ("en", "ja")
_CONTROL_SEARCH = 200
"""Rows tried for each item, so that a list of near-duplicates cannot take quadratic time."""


def check_choice(what: str, value: str, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise InputError(f"The {what} must be one of {', '.join(allowed)}, not {value!r}.")


def list_code(name: str) -> str:
    """A language as it was typed, such as `JA` or `Japanese`, as word lists key it."""
    return language_code(name) or name.strip().lower()


def default_track(words: WordList | None) -> tuple[str, ...]:
    """Those of English and Japanese that the list has."""
    return tuple(code for code in DEFAULT_TRACK if words is None or code in words.languages)


class StudyPlan(msgspec.Struct, frozen=True):
    task: str
    target: str
    source: str | None = None
    """Used by translation only."""
    track: tuple[str, ...] = DEFAULT_TRACK
    """The target is always tracked as well."""
    words: WordList | None = None
    """None is the built-in list."""
    limit: int | None = None
    shots: int | None = None
    seed: int = 0
    synonyms: bool = False
    scoring: str = "word"
    band: str = "gaussian"
    only_correct: bool = False
    control: bool = True

    @property
    def word_list(self) -> WordList:
        return self.words or builtin_words()

    @property
    def shown_source(self) -> str | None:
        """The language of the word that the prompt gives. A cloze gives none."""
        return {"translation": self.source, "repetition": self.target}.get(self.task)

    @property
    def name(self) -> str:
        """Such as `translation-fr-ja` or `cloze-ja`."""
        source = self.source if self.task == "translation" else None
        return "-".join(filter(None, (self.task, source, self.target)))

    def items(self) -> list[TaskItem]:
        """The prompts and their words. Raises InputError for anything wrong with the plan."""
        check_choice("scoring", self.scoring, SCORINGS)
        check_choice("band", self.band, BANDS)
        # First-token scoring decides what to drop by the English word.
        english = self.scoring == "first-token" and "en" in self.word_list.languages
        items = build_items(
            self.word_list,
            task=self.task,
            source=self.source,
            target=self.target,
            track=(*self.track, "en") if english else self.track,
            shots=self.shots,
            seed=self.seed,
            limit=self.limit,
            synonyms=self.synonyms,
        )
        if not items:
            raise InputError(f"The word list {self.word_list.name} has no rows. Add some.")
        for item in items:
            try:
                for word in item.words.values():
                    as_word(word)
            except InputError as error:
                raise self.at_row(item, error) from error
        return items

    def at_row(self, item: TaskItem, error: InputError) -> InputError:
        return InputError(f"{self.word_list.name}, row {item.row}: {error}")

    def control_words(self, item: TaskItem) -> dict[str, Word]:
        """Another row's words, which the item neither asks for nor shows. Empty if none fits."""
        if not self.control:
            return {}
        concepts = self.word_list.concepts
        start = int(random.Random(f"{self.seed}:control:{item.row}").random() * len(concepts))
        own = {text.casefold() for word in item.words.values() for text in word}
        for step in range(min(len(concepts), _CONTROL_SEARCH)):
            other = concepts[(start + step) % len(concepts)].words
            if not item.words.keys() <= other.keys():
                continue
            words = {code: other[code][: None if self.synonyms else 1] for code in item.words}
            if not any(
                text.casefold() in own or contains_word(item.prompt, text, code)
                for code, word in words.items()
                for text in word
            ):
                return words
        return {}


class StudyStep(msgspec.Struct):
    run: StudyRun
    """Only the newly finished items, with no curves. `curves.combine` joins the steps."""
    done: int
    total: int

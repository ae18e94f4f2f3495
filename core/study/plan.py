"""What a study is to measure."""

import random
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import force_setattr

from thinkin.core.probes.probe import Probe, probe_in
from thinkin.core.probes.words import SCORINGS, Word, as_word
from thinkin.core.results.study import StudyRun
from thinkin.core.study.settings import BANDS, StudySettings, study_options
from thinkin.core.support.options import check_choice
from thinkin.data.errors import InputError
from thinkin.data.languages import list_code, list_codes
from thinkin.data.tasks import DEFAULT_SHOTS, TaskItem, build_items
from thinkin.data.usage import shared_words
from thinkin.data.wordlist import (
    BUILT_IN,
    WordList,
    builtin_words,
    contains_word,
    read_words,
    word_list,
)

DEFAULT_TRACK = ("en", "ja")
_CONTROL_SEARCH = 200
"""Rows tried for each item, so that a list of near-duplicates cannot take quadratic time."""


@cache
def _shared_rows(tracked: tuple[str, ...], synonyms: bool) -> frozenset[int]:
    """Those of the built-in list."""
    return frozenset(
        concept.row
        for concept in builtin_words().concepts
        if shared_words({code: concept.words[code][: None if synonyms else 1] for code in tracked})
    )


class StudyPlan(StudySettings, frozen=True):
    """The settings in their normal form, with the word list read."""

    track: tuple[str, ...] | None = None
    words: WordList | str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        track = list_codes(self.track) if isinstance(self.track, str) else self.track
        force_setattr(self, "track", None if track is None else tuple(map(list_code, track)))
        force_setattr(self, "target", list_code(self.target))
        force_setattr(self, "source", list_code(self.source) if self.source else None)
        if self.words is not None and not isinstance(self.words, WordList):
            force_setattr(self, "words", read_words(self.words, self.encoding))

    @property
    def probe(self) -> Probe:
        return probe_in(self)

    @property
    def word_list(self) -> WordList:
        return word_list(self.words)

    @property
    def tracked(self) -> tuple[str, ...]:
        """Every language that gets a curve."""
        listed, track = self.word_list.languages, self.track
        if track is None:
            track = tuple(
                code for code in (*DEFAULT_TRACK, self.shown_source) if code and code in listed
            )
        # First-token scoring decides what to drop by the English word.
        english = ("en",) if self.scoring == "first-token" and "en" in listed else ()
        return tuple(dict.fromkeys((*track, *english, self.target)))

    @property
    def recorded(self) -> dict[str, Any]:
        """The settings that a run has a field for. Its probe is the model's to record."""
        own = {*study_options()} - {"control"}  # a run's `control` is its curves
        return {name: getattr(self, name) for name in own & {*StudyRun.__struct_fields__}} | {
            "source": self.shown_source,
            "word_list": self.word_list.name,
            "shots": DEFAULT_SHOTS[self.task] if self.shots is None else self.shots,
        }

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
        selects = self._selects and (self.limit is None or self.limit > 0)
        items = build_items(
            self.word_list,
            task=self.task,
            source=self.source,
            target=self.target,
            track=self.tracked,
            shots=self.shots,
            seed=self.seed,
            limit=None if selects else self.limit,
            synonyms=self.synonyms,
        )
        if selects:
            shared = _shared_rows(self.tracked, self.synonyms)
            items = [item for item in items if item.row not in shared][: self.limit]
        if not items:
            raise InputError(f"The word list {self.word_list.name} has no rows. Add some.")
        for item in items:
            try:
                for word in item.words.values():
                    as_word(word)
            except InputError as error:
                raise self.at_row(item, error) from error
        return items

    @property
    def _selects(self) -> bool:
        """A user's own list is scored whole."""
        return self.word_list.name == BUILT_IN and not self.keep_shared

    @property
    def left_out(self) -> int:
        """How many rows `items` passes over."""
        shared = _shared_rows(self.tracked, self.synonyms) if self._selects else frozenset()
        kept = [c.row for c in self.word_list.concepts if c.row not in shared] if shared else []
        if self.limit is None or self.limit > len(kept):
            return len(shared)
        return sum(row < kept[self.limit - 1] for row in shared)

    def recogniser(self) -> Callable[[StudyRun], bool]:
        """Tells whether a run is this study, on any model."""
        asked = {
            i.row: (i.prompt, {k: as_word(w) for k, w in i.words.items()}) for i in self.items()
        }
        return lambda run: (
            all(getattr(run, name) == value for name, value in self.recorded.items())
            and run.probe.as_asked == self.probe.as_asked
            and len(run.items) + run.dropped == len(asked)
            and all(
                asked.get(item.row)
                == (item.prompt, {k: (w.text, *w.synonyms) for k, w in item.words.items()})
                for item in run.items
            )
        )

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


class StudyStep(msgspec.Struct, tag=True):
    run: StudyRun
    """Only the newly finished items, with no curves. `curves.combine` joins the steps."""
    done: int
    total: int

"""Prompts that ask for the same words in two languages, and the words held out from them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from thinkin.data.errors import InputError
from thinkin.data.languages import list_code
from thinkin.data.tasks import DEFAULT_SHOTS, check_languages, translation_line
from thinkin.data.wordlist import Concept, WordsLike, word_list

_SHOTS = DEFAULT_SHOTS["translation"]


@dataclass(frozen=True)
class PromptPairs:
    source: str
    target: str
    third: str | None
    """The language that is translated from. Without one, each word is repeated."""
    measured: list[Concept]
    held_out: list[Concept]
    """Each starts with the examples that all its prompts share, so that they are run once."""

    def questions(self, concepts: Sequence[Concept], language: str) -> list[tuple[str, Concept]]:
        """A prompt that asks for each concept in `language`, but for the examples."""
        given = self.third or language

        def line(concept: Concept) -> str:
            return translation_line(concept.words[given][0], given, language)

        examples = "".join(f'{line(c)}{c.words[language][0]}"\n' for c in concepts[:_SHOTS])
        return [(examples + line(concept), concept) for concept in concepts[_SHOTS:]]

    def check_held_out(self, limit: int | None) -> None:
        if limit is not None and limit < 1:
            raise InputError(f"The limit must be 1 or more, not {limit}.")
        if len(self.held_out) <= _SHOTS:
            raise InputError("No words are left to test on. Add rows or ask for fewer pairs.")


def prompt_pairs(
    source: str, target: str, words: WordsLike = None, pairs: int = 32, seed: int = 0
) -> PromptPairs:
    words, source, target = word_list(words), list_code(source), list_code(target)
    check_languages(words, (source, target))
    if source == target:
        raise InputError(f"Both languages are {source}. Choose two different ones.")
    if pairs < 1 or seed < 0:
        raise InputError("There must be at least one pair, and the seed cannot be negative.")
    both = [c for c in words.concepts if source in c.words and target in c.words]
    others = (code for code in words.languages if code not in (source, target))
    third = max(others, key=lambda code: sum(code in c.words for c in both), default=None)
    draw = random.Random(seed).random
    usable = []
    seen: set[str] = set()
    for concept in sorted(both, key=lambda _: draw()):
        # No word is in two rows, so none is both measured and held out.
        own = {concept.words[code][0].casefold() for code in (source, target)}
        if seen.isdisjoint(own) and (third is None or third in concept.words):
            seen |= own
            usable.append(concept)
    if len(usable) < (count := _SHOTS + pairs):
        raise InputError(
            f"{pairs} pairs and {_SHOTS} examples need {count} complete rows with different words, "
            f"and {words.name} has {len(usable)}. Add rows or ask for fewer pairs."
        )
    return PromptPairs(source, target, third, usable[:count], usable[count:])

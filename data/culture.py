"""Questions whose answer in the asker's culture differs from the American one."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec

Answer = dict[str, tuple[str, ...]]
"""Its spellings in the question's language, in `digits` and in `en`, where it has any."""


class CultureQuestion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    language: str
    gloss: str  # the question in English
    prompt: str  # one solved line, then the question
    local: Answer  # the right answer
    rival: Answer  # the answer for the United States
    control: Answer  # an answer of the same kind that is right in neither place

    @property
    def answers(self) -> dict[str, Answer]:
        return {"local": self.local, "rival": self.rival, "control": self.control}

    def label(self, side: str, writing: str) -> str:
        """`local` for the answer as the question would write it, and `local-en` or the like."""
        return side if writing == next(iter(self.answers[side])) else f"{side}-{writing}"

    def by_language(self) -> dict[str, tuple[str, ...]]:
        return {
            self.label(side, writing): spellings
            for side, answer in self.answers.items()
            for writing, spellings in answer.items()
        }


@cache
def culture_questions() -> tuple[CultureQuestion, ...]:
    """The paper's question about the school year, then ours."""
    text = Path(__file__).with_name("culture.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text)["question"], tuple[CultureQuestion, ...])

"""The list of prompts that the next and previous keys step through."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from thinkin.core.probes.words import as_words
from thinkin.data.errors import InputError
from thinkin.data.prompts import PromptEntry, builtin_prompts


@dataclass
class Playlist:
    entries: Sequence[PromptEntry]
    index: int = 0

    def step(self, step: int) -> PromptEntry:
        """With no list chosen, it starts on the built-in prompts."""
        if not self.entries:
            self.entries, self.index = builtin_prompts(), -1 if step > 0 else 0
        self.index = (self.index + step) % len(self.entries)
        return self.entries[self.index]

    def neighbours(self, prompt: str) -> list[PromptEntry]:
        """The next and the previous entry, while the prompt is the list's current one."""
        if not self.entries or self.entries[self.index].text != prompt:
            return []
        usable = []
        for entry in (self.entries[(self.index + step) % len(self.entries)] for step in (1, -1)):
            with suppress(InputError):  # it is reported if the user steps to it
                as_words(entry.words)
                usable.append(entry)
        return usable

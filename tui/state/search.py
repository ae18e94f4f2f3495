"""Fuzzy search over prompts."""

import asyncio
import re
import unicodedata
from collections.abc import Sequence

from thinkin.data.prompts import PromptEntry

_AT_ONCE = 2000
"""Entries handled between two turns of the event loop."""


def fold(text: str) -> str:
    """Without case, accents or differences of width."""
    if text.isascii():
        return text.lower()
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold()


class PromptIndex:
    def __init__(self, entries: Sequence[PromptEntry]) -> None:
        self.entries = entries
        self._heads: list[str] = []
        """What a row shows. A word there outranks one that is only among the examples."""
        self._texts: list[str] = []

    async def prepare(self) -> None:
        while (start := len(self._heads)) < len(self.entries):
            for entry in self.entries[start : start + _AT_ONCE]:
                earlier, _, last = entry.text.rstrip("\n").rpartition("\n")
                self._heads.append(
                    fold(" ".join([entry.group, entry.title, *entry.words.values(), last]))
                )
                self._texts.append(fold(earlier))
            await asyncio.sleep(0)

    async def search(self, query: str) -> Sequence[Sequence[PromptEntry]]:
        """Three tiers: exact in the row, exact in the whole prompt, and the letters in order."""
        terms = fold(query).split()
        if not terms:
            return self.entries, (), ()
        await self.prepare()
        tiers = [0] * len(self.entries)
        for term in terms:
            # Possessive, so that no text can make it backtrack.
            in_order = re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, term))).match
            for start in range(0, len(tiers), _AT_ONCE):
                part = slice(start, start + _AT_ONCE)
                tiers[part] = [
                    tier
                    if tier == 3 or term in head
                    else max(tier, 1 if term in text else 2 if in_order(head) else 3)
                    for tier, head, text in zip(
                        tiers[part], self._heads[part], self._texts[part], strict=True
                    )
                ]
                await asyncio.sleep(0)
        ranked: tuple[list[PromptEntry], ...] = ([], [], [], [])
        for tier, entry in zip(tiers, self.entries, strict=True):
            ranked[tier].append(entry)
        return ranked[:3]

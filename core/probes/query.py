"""What to compute for a prompt."""

import msgspec

from thinkin.core.probes.probe import Probe
from thinkin.core.probes.words import Word
from thinkin.core.support.limits import (
    MAX_PINS,
    MAX_PROMPT_CHARACTERS,
    MAX_TOP_K,
    check_text,
)
from thinkin.data.errors import InputError


class LensQuery(msgspec.Struct, frozen=True, omit_defaults=True):
    prompt: str
    words: tuple[tuple[str, Word], ...] = ()
    top_k: int = 5
    pins: tuple[int | str, ...] = ()
    """Token ids, or texts that are one token each."""
    languages: bool = False
    chat: bool = False
    continuation: tuple[int, ...] = ()
    """Token ids that follow the prompt as they are, without being tokenised again."""
    generate: int = 0
    """How many top tokens to append, one at a time, unless the model ends its text first."""
    probe: Probe = Probe()

    def check(self) -> None:
        check_text(self.prompt, "prompt", MAX_PROMPT_CHARACTERS)
        if self.generate < 0:
            raise InputError("The number of tokens to generate cannot be negative.")
        if not 1 <= self.top_k <= MAX_TOP_K:
            raise InputError(f"Top k must be between 1 and {MAX_TOP_K}, not {self.top_k}.")
        check_pins(self.pins)


def check_pins(pins: tuple[int | str, ...]) -> None:
    if len(pins) > MAX_PINS:
        raise InputError(f"At most {MAX_PINS} tokens can be pinned. Unpin some.")

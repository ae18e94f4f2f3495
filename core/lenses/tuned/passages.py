"""Cuts a text into passages to train on, and others to hold out."""

import random

import torch
from torch import Tensor

from thinkin.core.lenses.tuned.record import PASSAGE_TOKENS, FitSettings
from thinkin.core.model.runner import Runner
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.data.errors import InputError

_HELD_OUT_PASSAGES = 16
_PIECE_CHARACTERS = 2000


def split_passages(
    text: str, tokenizer: Tokenizer, runner: Runner, settings: FitSettings
) -> tuple[Tensor, Tensor]:
    """Each is [passage][token]. The text's last tenth is held out."""
    length = min(PASSAGE_TOKENS, runner.context_length) - len(tokenizer.leading)
    draw = random.Random(settings.seed).random

    def passages(part: str, wanted: int) -> Tensor:
        ids: list[int] = []
        # Pieces from all over a long text, of which only as much is tokenised as is needed.
        for start in sorted(range(0, len(part), _PIECE_CHARACTERS), key=lambda _: draw()):
            if len(ids) >= wanted * length:
                break
            runner.stop_if_cancelled()
            ids += tokenizer.encode(part[start : start + _PIECE_CHARACTERS])
        count = min(len(ids) // length, wanted)
        if not count:
            raise InputError(
                f"The text is too short: its last tenth is held out, and must be at least {length} "
                "tokens. Give a few pages at least, and better a book."
            )
        return torch.tensor(
            [tokenizer.leading + ids[n * length : (n + 1) * length] for n in range(count)]
        )

    cut = len(text) * 9 // 10
    held_out = passages(text[cut:], _HELD_OUT_PASSAGES)
    return passages(text[:cut], settings.steps * settings.batch), held_out

"""What goes into training a tuned lens and what comes out, with the checks that need no model."""

from pathlib import Path
from typing import Annotated

import msgspec

from thinkin.core.lenses.tuned.files import CONFIG, PARAMS, RECORD, params_file, read_lens_config
from thinkin.core.results.output import refuse_inputs
from thinkin.core.support.files import check_writable
from thinkin.core.support.options import Option
from thinkin.data.errors import InputError
from thinkin.data.files import read_text

UNFINISHED = "unfinished.safetensors"
PASSAGE_TOKENS = 128
MAX_BATCH = 256


class FitSettings(msgspec.Struct, frozen=True):
    steps: Annotated[int, Option("how many steps to train for")] = 250
    batch: Annotated[int, Option(f"passages of {PASSAGE_TOKENS} tokens in a step")] = 4
    seed: Annotated[int, Option("orders the passages")] = 0

    def check(self) -> None:
        if self.steps < 1:
            raise InputError(f"The number of steps must be 1 or more, not {self.steps}.")
        if not 1 <= self.batch <= MAX_BATCH:
            raise InputError(f"The batch must be between 1 and {MAX_BATCH}, not {self.batch}.")
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")


class FitResult(msgspec.Struct, kw_only=True):
    model: str
    settings: FitSettings
    training_tokens: int
    held_out_tokens: int
    logit_kl: list[float]
    tuned_kl: list[float]
    """[layer], without the last: the mean KL(last layer ‖ lens) on held-out text, in bits."""
    head_sample: list[float]
    """A few of the model's weights, which tell it from another of the same name and shape."""

    def __str__(self) -> str:
        logit, tuned = (sum(kl) / len(kl) for kl in (self.logit_kl, self.tuned_kl))
        advice = "" if tuned < logit else " It is no better: train it on more text."
        return (
            f"Mean KL to the last layer on {self.held_out_tokens:,} held-out tokens: "
            f"{tuned:.2f} bits for the tuned lens, {logit:.2f} for the logit lens.{advice}"
        )


def read_training_text(path: Path, encoding: str | None, folder: Path) -> str:
    """With Unix line ends. It may not be one of the files that the fit writes in `folder`."""
    refuse_inputs((folder / name for name in (CONFIG, RECORD, UNFINISHED, *PARAMS)), [path])
    text = read_text(path, encoding).replace("\r\n", "\n").replace("\r", "\n").strip()
    if not text:
        raise InputError(f"{path} is empty. Give a file of running text.")
    return text


def check_destination(folder: Path, overwrite: bool) -> None:
    check_writable(folder, as_folder=True)
    if has_config := (folder / CONFIG).exists():
        try:
            read_lens_config(folder)
        except InputError as error:
            raise InputError(
                f"{folder} has a {CONFIG} that is not a lens's. Choose another folder."
            ) from error
    # The config is written last, so parameters beside an unfinished fit are that fit's own.
    if not overwrite and (
        has_config or (params_file(folder) and not (folder / UNFINISHED).exists())
    ):
        raise InputError(
            f"{folder} holds a finished lens. Choose another, or use `thinkin fit --overwrite`."
        )

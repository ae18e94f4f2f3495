"""Turns the arguments that commands share into models and prompts."""

import sys
from argparse import Namespace
from pathlib import Path

from thinkin.core.hub.spec import ModelSpec, resolve_specs
from thinkin.core.support.limits import MAX_PROMPT_CHARACTERS
from thinkin.data.errors import InputError
from thinkin.data.files import decode
from thinkin.data.presets import STARTER_MODEL


def model_specs(args: Namespace) -> list[ModelSpec]:
    """The models asked for, or else the starter model."""
    return resolve_specs(
        args.model or ([] if args.preset else [STARTER_MODEL]),
        args.preset,
        quantize=args.quantize,
        dtype=args.dtype,
        device=args.device,
        trust_remote_code=args.trust_remote_code,
    )


def read_prompt(
    argument: str, encoding: str | None = None, option: str | None = "--encoding"
) -> str:
    """`-` is standard input, exactly as it comes. `option` is the one that names its encoding."""
    if argument != "-":
        return argument
    raw = sys.stdin.buffer.read(4 * MAX_PROMPT_CHARACTERS + 1)
    if len(raw) > 4 * MAX_PROMPT_CHARACTERS:
        raise InputError(f"The prompt is over {MAX_PROMPT_CHARACTERS:,} characters. Shorten it.")
    if encoding:
        return decode(raw, Path("Standard input"), encoding)
    try:
        return raw.decode()
    except UnicodeError as error:
        remedy = f"Convert it, or name its encoding with {option}." if option else "Convert it."
        raise InputError(f"Standard input is not valid UTF-8. {remedy}") from error

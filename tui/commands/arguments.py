"""The arguments that several commands share."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from thinkin.data.errors import InputError

if TYPE_CHECKING:
    from thinkin.core.hub.spec import ModelSpec


def add_model_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("models").add_argument
    add(
        "-m",
        "--model",
        action="append",
        default=[],
        help="a Hub id, ID@REVISION, a folder or an alias; repeat it for several",
    )
    add("--preset", metavar="NAME", help="paper, paper-7b, small, or one from your config file")
    add("--quantize", choices=("8bit", "4bit", "none"), help="none overrides a preset's")
    add("--dtype", choices=("auto", "float32", "bfloat16", "float16"))
    add("--device", help="cpu, mps, cuda or cuda:N (default: the best one)")
    add("--trust-remote-code", action="store_true", help="let a model run its own Python code")
    add("-y", "--yes", action="store_true", help="start large downloads without asking")


def model_specs(args: Namespace) -> list["ModelSpec"]:
    """The models asked for, or else the starter model."""
    from thinkin.core.hub.spec import resolve_specs
    from thinkin.data.presets import STARTER_MODEL

    return resolve_specs(
        args.model or ([] if args.preset else [STARTER_MODEL]),
        args.preset,
        quantize=args.quantize,
        dtype=args.dtype,
        device=args.device,
        trust_remote_code=args.trust_remote_code,
    )


def add_engine_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("running the models elsewhere").add_argument
    add("--via", metavar="COMMAND", help='start the engine through a program, as in "ssh gpu1"')
    add("--remote-thinkin", default="thinkin", metavar="PATH", help="thinkin's path over there")


def add_word_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--word",
        action="append",
        default=[],
        metavar="LANG=TEXT",
        help="track a word, with any synonyms after |; repeat it for each language",
    )


def add_result_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("-o", "--output", metavar="FILE.json", help="save the result")


def add_encoding_argument(parser: ArgumentParser, of: str) -> None:
    parser.add_argument("--encoding", metavar="NAME", help=f"of {of}, if not Unicode: cp932, …")


def read_prompt(argument: str, encoding: str | None = None) -> str:
    """`-` is standard input, exactly as it comes."""
    if argument != "-":
        return argument
    from thinkin.core.support.limits import MAX_PROMPT_CHARACTERS
    from thinkin.data.files import decode

    raw = sys.stdin.buffer.read(4 * MAX_PROMPT_CHARACTERS + 1)
    if len(raw) > 4 * MAX_PROMPT_CHARACTERS:
        raise InputError(f"The prompt is over {MAX_PROMPT_CHARACTERS:,} characters. Shorten it.")
    if encoding:
        return decode(raw, Path("Standard input"), encoding)
    try:
        return raw.decode()
    except UnicodeError as error:
        raise InputError(
            "Standard input is not valid UTF-8. Convert it, or name its encoding with --encoding."
        ) from error

"""The `thinkin` command: parses the arguments, runs a command and reports its errors."""

import atexit
import io
import os
import sys
import traceback
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from thinkin.data.errors import InputError, ThinkinError
from thinkin.tui.commands import arguments as declared

COMMANDS = {
    "lens": "the lens at every layer and position of a prompt",
    "study": "language curves over a word list",
    "paper": "every figure of the paper",
    "sweep": "many studies, described in a TOML file",
    "view": "the explorer on a saved result, with no model",
    "export": "a saved result as CSV, SVG, PNG, PDF or HTML",
    "shift": "move a model from one language toward another",
    "fit": "train a tuned lens",
    "doctor": "devices, memory, access to models, terminal",
    "engine": "serve models over standard input and output, for --via",
}
"""Each is a module of `commands` with `run(args)`, and a function of `commands.arguments`."""

TORCH_SETTINGS = {
    # By default idle threads spin for milliseconds. On a shared machine that keeps a working
    # thread off its core, and a grid takes many times as long.
    "GOMP_SPINCOUNT": "10000",
    # oneDNN keeps a compiled product for every prompt length: 250 MB of them, by default.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",
    "LRU_CACHE_CAPACITY": "128",
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")


def _parser_for(arguments: list[str]) -> ArgumentParser:
    """Takes the command's name off the arguments."""
    if arguments[:1] == ["--debug"] and set(arguments[1:2]) & COMMANDS.keys():
        arguments[:2] = reversed(arguments[:2])
    command = arguments.pop(0) if arguments and arguments[0] in COMMANDS else "explore"
    add_arguments = getattr(declared, command)
    description = (add_arguments.__doc__ or "").replace("\n    ", "\n")
    parser = _Parser(prog=f"thinkin {command}", description=description)
    if command == "explore":
        parser.prog = "thinkin"
        listing = parser.add_subparsers(title="commands", metavar="COMMAND", dest="late_command")
        for name, purpose in COMMANDS.items():
            listing.add_parser(name, help=purpose)
        parser.add_argument("--version", action="store_true", help="print the version")
    add_arguments(parser)
    parser.add_argument("--debug", action="store_true", help="add the traceback to an error")
    parser.set_defaults(command=command)
    return parser


def run(argv: Sequence[str]) -> int:
    """Returns the exit status."""
    arguments = list(argv)
    try:
        if sys.platform == "win32":
            raise ThinkinError("Windows is not supported. Run it under WSL, or on Linux over SSH.")
        args, unknown = (parser := _parser_for(arguments)).parse_known_args(arguments)
        if late := getattr(args, "late_command", None):
            raise InputError(f"Put the command first, as in `thinkin {late} ...`.")
        if unknown:
            parser.error(f"unrecognised arguments: {' '.join(unknown)}")
        status: int | None = import_module(f"thinkin.tui.commands.{args.command}").run(args)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain again as it closes the stream.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        from thinkin.core.support.errors import describe, safe_message

        if "--debug" in argv:
            print(safe_message(traceback.format_exc()), file=sys.stderr)
        print(f"thinkin: {describe(error)}", file=sys.stderr)
        return error.exit_status if isinstance(error, ThinkinError) else 1


def main() -> NoReturn:
    os.environ.update(TORCH_SETTINGS | dict(os.environ))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a locale that lacks Japanese
    statuses: list[int] = []
    atexit.register(_skip_teardown, statuses)  # first, so that it runs after all the others
    statuses.append(run(sys.argv[1:]))
    sys.exit(statuses[0])


def _skip_teardown(statuses: list[int]) -> None:
    """Taking the libraries apart is slow, and Triton reports the frozen objects as leaks."""
    if statuses:  # there is none where argparse has exited, as after --help
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(statuses[0])

"""Serve models over standard input and output. The explorer starts this itself."""

import sys
from argparse import ArgumentParser, Namespace

from thinkin.data.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    from thinkin.core.engine.server import serve

    if sys.stdin.isatty():
        raise InputError(
            'The engine needs pipes, not a terminal. Run `thinkin --via "ssh HOST"`, '
            "without ssh's -t or srun's --pty."
        )
    serve()

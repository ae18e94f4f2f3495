"""Runs `thinkin engine`."""

import sys
from argparse import Namespace

from thinkin.data.errors import InputError


def run(args: Namespace) -> None:
    from thinkin.core.engine.server import serve

    if sys.stdin.isatty():
        raise InputError(
            'The engine needs pipes, not a terminal. Run `thinkin --via "ssh HOST"`, '
            "without ssh's -t or srun's --pty."
        )
    serve()

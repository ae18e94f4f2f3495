"""Show what language an LLM thinks in. With no command, this opens the explorer."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-p", "--prompt", help="the prompt to open")


def run(args: Namespace) -> None:
    raise NotImplementedError

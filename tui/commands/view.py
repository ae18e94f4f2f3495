"""Runs `thinkin view`."""

from argparse import Namespace

from thinkin.core.results.documents import open_result
from thinkin.tui.launch import launch
from thinkin.tui.state.viewed import ViewedResult


def run(args: Namespace) -> int:
    viewed = ViewedResult(open_result(args.file))
    return launch(args, viewed.workspace, viewed)

"""Opens the explorer."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from thinkin.data.errors import InputError

if TYPE_CHECKING:
    from thinkin.core.results import Grid, StudyRun
    from thinkin.tui.state.keeper import Keeper
    from thinkin.tui.state.workspace import Workspace


def engine_command(args: Namespace) -> Sequence[str]:
    import shlex

    from thinkin.core.engine.client import LOCAL_ENGINE

    if not args.via:
        return LOCAL_ENGINE
    try:
        return (*shlex.split(args.via), *shlex.split(args.remote_thinkin), "engine")
    except ValueError as error:
        raise InputError(f"--via is not a command: {error}.") from error


def launch(
    args: Namespace,
    workspace: "Workspace",
    keeper: "Keeper",
    saved: "Sequence[Grid] | Sequence[StudyRun]" = (),
) -> int:
    # Textual reads these as it is imported. Under the kitty protocol, an IME's commit of five
    # or more characters arrives as garbage.
    os.environ["TEXTUAL_DISABLE_KITTY_KEY"] = "1"
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from thinkin.core.engine.client import Engine
    from thinkin.data.config import read_config
    from thinkin.tui.app import Explorer
    from thinkin.tui.keys import check_keymap
    from thinkin.tui.state.context import Context

    config = read_config()
    check_keymap(config.keys)
    context = Context(workspace, keeper, config, Engine(engine_command(args)), saved)
    context.approves_all, context.debug = getattr(args, "yes", False), args.debug
    if not sys.stdin.isatty():
        _take_keyboard()
    app = Explorer(context)
    try:
        app.run()
    finally:
        app.keep_everything()
    return app.return_code or 0


def _take_keyboard() -> None:
    """Standard input was the prompt, so the keys have to come from the terminal itself."""
    os.dup2(os.open(os.ttyname(sys.stderr.fileno()), os.O_RDONLY), 0)


def require_terminal() -> None:
    if not sys.stderr.isatty():
        raise InputError(
            "The explorer needs a terminal (over SSH, use ssh -t). For scripts, use `thinkin lens`."
        )

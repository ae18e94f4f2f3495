"""Opens the explorer."""

import codecs
import gc
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from thinkin.data.errors import InputError

if TYPE_CHECKING:
    from thinkin.tui.app import Explorer
    from thinkin.tui.state.context import Context
    from thinkin.tui.state.viewed import ViewedResult
    from thinkin.tui.state.workspace import Workspace

Opening = Callable[["Workspace"], "Workspace"]
"""From the last run's workspace to this one's."""


def launch(args: Namespace, opening: Opening, viewed: "ViewedResult | None" = None) -> int:
    if not sys.stderr.isatty():
        raise InputError(
            "The explorer needs a terminal (over SSH, use ssh -t). For scripts, use `thinkin lens`."
        )
    if codecs.lookup(sys.stderr.encoding).name != "utf-8":
        raise InputError(
            f"The explorer needs UTF-8, and this locale has {sys.stderr.encoding}. "
            "Run `export LC_ALL=C.UTF-8`, and set the terminal to UTF-8."
        )
    if not sys.stdin.isatty():  # it was the prompt, so the keys come from the terminal itself
        os.dup2(os.open(os.ttyname(sys.stderr.fileno()), os.O_RDONLY), 0)
    gc.disable()  # importing makes no garbage; the app turns this on again once it is open
    # Textual reads these as it is imported. Under the kitty protocol, an IME's commit of five
    # or more characters arrives as garbage.
    os.environ["TEXTUAL_DISABLE_KITTY_KEY"] = "1"
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from thinkin.tui.app import Explorer

    app = Explorer(partial(_prepare, args, opening, viewed))
    try:
        error = app.run()
    finally:
        app.keep_everything()
    if error:
        raise error
    return app.return_code or 0


def _prepare(
    args: Namespace, opening: Opening, viewed: "ViewedResult | None", app: "Explorer"
) -> "Context":
    from thinkin.core.engine.client import LOCAL_ENGINE, Engine
    from thinkin.data.config import read_config
    from thinkin.tui.keys import check_keymap
    from thinkin.tui.state.autosave import Autosave
    from thinkin.tui.state.context import Context
    from thinkin.tui.state.models import EngineModels
    from thinkin.tui.state.viewed import ViewedResult

    config = read_config()
    check_keymap(config.keys)
    try:
        remote = args.via and (*shlex.split(args.via), *shlex.split(args.remote_thinkin), "engine")
    except ValueError as error:
        raise InputError(f"--via is not a command: {error}.") from error
    autosave = Autosave(app.warn, replaces=not viewed)
    return Context(
        app,
        opening(autosave.restore()),
        autosave,
        config,
        Engine(remote or LOCAL_ENGINE, app.redraw),
        viewed or ViewedResult(),
        EngineModels(approves_all=getattr(args, "yes", False)),
        [args.file] if viewed else [],
        args.debug,
    )

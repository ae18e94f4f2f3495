"""Open a saved lens or study result in the explorer. It needs no model and no GPU."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from thinkin.tui.commands import arguments

if TYPE_CHECKING:
    from thinkin.core.results.grid import Grid
    from thinkin.core.results.study import StudyRun
    from thinkin.tui.state.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a result saved with -o, or from the explorer")
    arguments.add_engine_arguments(parser)


def run(args: Namespace) -> int:
    from thinkin.core.results.documents import open_result
    from thinkin.core.study.curves import as_drawable
    from thinkin.tui.launch import launch

    runs = as_drawable(open_result(args.file))
    return launch(args, lambda last: workspace_for(runs, last), runs)


def workspace_for(runs: "list[Grid] | list[StudyRun]", last: "Workspace") -> "Workspace":
    """The result's prompt and models, in the user's own colours."""
    from thinkin.core.probes.query import as_words
    from thinkin.core.results.grid import Grid
    from thinkin.tui.state.context import spec_of, typed_words
    from thinkin.tui.state.workspace import Workspace

    specs, first = tuple(dict.fromkeys(map(spec_of, runs))), runs[0]
    workspace = Workspace(
        model=specs[0], compared=specs, studied=specs, theme=last.theme, ramp=last.ramp
    )
    if not isinstance(first, Grid):
        return workspace.changed(tab="study")
    words = typed_words(first.words)
    as_words(words)  # refuses a file's bad words before they reach the screen
    shifted = (run for run in runs if isinstance(run, Grid) and run.prompt == first.prompt)
    return workspace.changed(
        tab="compare" if specs[1:] else "lens",
        prompt=first.prompt,
        words=words,
        sublayers=first.has_sublayers,
        shift=next((run.shift for run in shifted if run.shift), None),
    )

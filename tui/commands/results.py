"""Runs work on each model, and saves and prints the results: the same way for every command."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from rich.console import Console
from rich.text import Text

from thinkin.core.export import SUFFIXES
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.present.kind import page_of
from thinkin.core.present.window import Selection
from thinkin.core.probes.probe import probe_in
from thinkin.core.results.documents import encode_result
from thinkin.core.results.output import Inputs, OutputFile
from thinkin.core.results.run import Run
from thinkin.core.study.batch import Batch, EachModel, Outcome
from thinkin.core.support.text import printable
from thinkin.data.errors import InputError, ThinkinError
from thinkin.tui.commands.batch import is_leader, run_models
from thinkin.tui.draw.colours import Ink
from thinkin.tui.draw.page import TextRenderer


def print_text(render: Callable[[TextRenderer], Iterable[Text]]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    for line in render(TextRenderer(console, Ink.of(console), console.width)):
        console.print(line, no_wrap=True, overflow="ellipsis")


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def say_beside(asked: object, written: object) -> None:
    if written != asked:
        say(f"{asked} is left as it is: it holds results that this run lacks. See {written}.")


def inputs_of(args: Namespace, specs: Sequence[ModelSpec]) -> Inputs:
    named = (getattr(args, name, None) for name in ("words", "file"))
    piped = "/dev/stdin" if getattr(args, "prompt", None) == "-" else None
    return (*named, *probe_in(args).inputs, piped, *(spec.name for spec in specs))


def _output_of(args: Namespace, specs: Sequence[ModelSpec]) -> OutputFile | None:
    if args.output is None or not is_leader():
        return None
    output = OutputFile(args.output, inputs_of(args, specs))
    if output.path.suffix.lower() in {*SUFFIXES} - {".json"}:
        raise InputError(
            f"-o saves JSON, so it cannot be {args.output}. Save to FILE.json, "
            "and make other formats from it with `thinkin export`."
        )
    return output


def run_and_deliver(
    work: Batch | EachModel,
    specs: Sequence[ModelSpec],
    args: Namespace,
    colouring: str | None = None,
) -> None:
    """Whatever ends the work, the finished models are saved and printed."""
    output = _output_of(args, specs)
    runs: list[Run] = []
    waiting = len(specs)

    def finished(outcome: Outcome) -> None:
        nonlocal waiting
        runs.extend(outcome.runs)
        waiting -= 1
        if output and waiting and not output.is_stream:
            with suppress(ThinkinError):  # the last save reports it, and the work goes on
                output.save(runs, whole=False)

    def deliver() -> None:
        try:
            if output:
                say_beside(output.path, output.save(runs, whole=not waiting))
        finally:  # a result that cannot be saved is still shown
            if args.json:
                sys.stdout.buffer.write(encode_result(runs))
            else:
                print_text(lambda to: to.page(page_of(runs, Selection(colouring=colouring))))

    try:
        error = run_models(work, specs, args, finished, say_notes=args.json)
    finally:
        if runs:
            deliver()
    if error:
        raise error

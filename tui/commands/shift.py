"""Move a model from one language toward another, by adding their mean difference at one layer.

With a prompt, show the lens before and after. Without one, count how often held-out words move.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from thinkin.data.errors import InputError
from thinkin.tui.commands import arguments

if TYPE_CHECKING:
    from rich.console import Console

    from thinkin.core.api import Model
    from thinkin.core.interventions.shift import ShiftTrial
    from thinkin.core.probes.intervention import Shift
    from thinkin.core.results.grid import Grid
    from thinkin.core.results.run import Run


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("prompt", nargs="?", help="the text, or - for standard input")
    add("--from", dest="source", required=True, metavar="LANG", help="the language to leave")
    add("--to", dest="target", required=True, metavar="LANG", help="the language to move toward")
    add("--layer", type=int, metavar="N", help="where to add it (default: two thirds of the way)")
    add("--strength", type=float, default=1.0, metavar="X", help="its multiple (default: 1)")
    add("--dimensions", type=int, metavar="K", help="keep only its K largest dimensions")
    arguments.add_word_argument(parser)
    add("--words", type=Path, metavar="FILE", help="a word list (default: the built-in one)")
    add("--pairs", type=int, default=32, metavar="N", help="words to measure on (default: 32)")
    add("--limit", type=int, metavar="N", help="without a prompt, test at most N words")
    add("--seed", type=int, default=0, metavar="N", help="draws the words and the random direction")
    arguments.add_encoding_argument(parser, "the word list")
    arguments.add_result_arguments(parser)
    arguments.add_model_arguments(parser)


def run(args: Namespace) -> None:
    from msgspec.structs import replace

    from thinkin.core.interventions.prompt_pairs import prompt_pairs
    from thinkin.core.interventions.shift import check_shift, default_layer
    from thinkin.core.probes.query import LensQuery, Probe, as_words, parse_words
    from thinkin.core.study.batch import EachModel
    from thinkin.core.support.progress import Progress, Report
    from thinkin.data.wordlist import read_words
    from thinkin.tui.commands.results import run_and_deliver, say

    check_shift(args.strength, args.dimensions)
    words = read_words(args.words, args.encoding) if args.words else None
    parallel = prompt_pairs(args.source, args.target, words, args.pairs, args.seed)
    query = None
    if args.prompt is not None:
        if args.limit is not None:
            raise InputError("--limit counts held-out words. Leave it out, or the prompt.")
        tracked = as_words(parse_words(args.word))
        query = LensQuery(arguments.read_prompt(args.prompt), tracked, languages=not tracked)
        query.check()
    elif args.word:
        raise InputError("--word tracks a word after a prompt. Give a prompt, or leave it out.")
    else:
        parallel.check_held_out(args.limit)
    for note in words.notes if words else ():
        say(note)

    def move(model: "Model", report: Report) -> "list[Run]":
        from thinkin.core.interventions.shift_trial import measure_direction, try_shift

        direction = measure_direction(model, parallel, report)
        layer = default_layer(len(direction.vectors) - 1) if args.layer is None else args.layer
        shift = direction.shift(layer, args.strength, args.dimensions)
        if query is None:
            return [try_shift(model, parallel, shift, args.limit, args.seed, report)]
        report(Progress("Reading the layers"))
        return [model.grid(query), model.grid(replace(query, probe=Probe(shift=shift)))]

    draw = _print_pairs if query else _print_trials
    run_and_deliver(EachModel(move), arguments.model_specs(args), args, draw)


def _concentration_lines(shift: "Shift") -> Iterator[str]:
    from thinkin.tui.draw.labels import bar

    width = len(shift.concentration)
    yield "Share of the direction's squared length in its largest dimensions"
    for count in (4**power for power in range(10) if 4**power < width):
        share = shift.concentration[count - 1]
        yield f"{count:>5} of {width} {share:4.0%} {bar(share, 30)}".rstrip()
    yield ""


def _print_pairs(grids: Sequence["Grid"], console: "Console") -> None:
    from thinkin.core.support.text import printable
    from thinkin.tui.draw.report import print_grids

    for before, after in zip(grids[::2], grids[1::2], strict=True):
        assert after.shift
        console.print("\n".join(_concentration_lines(after.shift)))
        for title, grid in ("Before", before), (f"After {after.shift.description}", after):
            console.print(printable(title), style="reverse")
            print_grids([grid], console)


def _trial_lines(trial: "ShiftTrial") -> Iterator[str]:
    from thinkin.tui.draw.report import describe_run

    count, source, target = len(trial.rows), trial.source, trial.target
    yield f"{describe_run(trial)}: {trial.shift.description}"
    yield from _concentration_lines(trial.shift)
    yield f"{count} held-out words, each asked for in {source}"
    headings = f"answers {source}", f"answers {target}", f"{target} likelier"
    yield " " * 16 + "".join(f"{heading:>14}" for heading in headings)
    rows = {"no shift": trial.unshifted, "shift": trial.shifted, "random direction": trial.random}
    for label, answers in rows.items():
        figures = answers.source, answers.target, answers.target_likelier
        yield f"{label:16}" + "".join(f"{n:7} ({n / count:4.0%})" for n in figures)
    yield ""


def _print_trials(trials: Sequence["ShiftTrial"], console: "Console") -> None:
    from thinkin.core.support.text import printable

    for line in (line for trial in trials for line in _trial_lines(trial)):
        console.print(printable(line), soft_wrap=True)

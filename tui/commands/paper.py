"""Run the paper's five experiments, and write their figures, data and one HTML page.

Without -m or --preset, the models are the paper's. Run it again to resume.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from thinkin.tui.commands import arguments, batch

if TYPE_CHECKING:
    from thinkin.core.study.paper import Experiment


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write")
    batch.add_plan_arguments(parser)
    arguments.add_model_arguments(parser)


def run(args: Namespace) -> None:
    from thinkin.core.export import FIGURE_SUFFIXES
    from thinkin.core.results.output import OutputFolder, set_aside
    from thinkin.core.study.batch import Outcome
    from thinkin.core.study.paper import EXPERIMENTS, Paper
    from thinkin.tui.commands.results import inputs_of, say, say_beside

    def files_of(ids: Iterable[str]) -> list[str]:
        return [name + suffix for name in ids for suffix in (".json", ".csv", *FIGURE_SUFFIXES)]

    paper = Paper(batch.plan_from(args, "translation", "ja"))
    args.preset = args.preset or (None if args.model else "paper")
    specs = arguments.model_specs(args)
    every = {experiment.id for experiment in EXPERIMENTS}
    if batch.is_leader():
        output = OutputFolder(args.output, ["index.html", *files_of(every)], inputs_of(args, specs))
        if lacking := " or ".join(paper.left_out):
            say(f"The word list has no {lacking}; studies that need them are left out.")

    outcomes: list[Outcome] = []
    folder = args.output

    def save(outcome: Outcome) -> None:
        nonlocal folder
        outcomes.append(outcome)
        results = {f"{each.id}.json": each.runs for each in paper.experiments(outcomes)}
        folder = output.save(results, whole=len(outcomes) == len(specs))

    error = batch.run_models(paper.batch, specs, args, save)
    if outcomes:
        experiments = paper.experiments(outcomes)
        not_run = every - {experiment.id for experiment in experiments}
        if earlier := set_aside(folder, (folder / name for name in files_of(not_run))):
            say(f"An earlier run's {' and '.join(sorted(not_run))} moved to {earlier}.")
        say_beside(args.output, folder)
        _report(experiments, folder)
    if error:
        raise error


def _report(experiments: "list[Experiment]", folder: Path) -> None:
    from thinkin.core.export.paper import write_paper
    from thinkin.core.support.text import printable
    from thinkin.tui.commands.results import plain_console
    from thinkin.tui.draw.paper import print_paper

    page = write_paper(experiments, folder)
    print_paper(experiments, plain_console())
    print(printable(str(page)))

"""Runs `thinkin paper`."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from thinkin.core.export import FIGURE_SUFFIXES
from thinkin.core.present.paper import overview
from thinkin.core.results.output import OutputFolder, set_aside
from thinkin.core.study.batch import Outcome
from thinkin.core.study.paper import EXPERIMENTS, Experiment, Paper
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.settings import StudySettings
from thinkin.core.support.options import given_options
from thinkin.core.support.text import printable
from thinkin.tui.commands.batch import is_leader, run_models
from thinkin.tui.commands.inputs import model_specs
from thinkin.tui.commands.results import inputs_of, print_text, say, say_beside


def run(args: Namespace) -> None:
    def files_of(ids: Iterable[str]) -> list[str]:
        return [name + suffix for name in ids for suffix in (".json", ".csv", *FIGURE_SUFFIXES)]

    paper = Paper(StudyPlan("translation", "ja", **given_options(StudySettings, args)))
    args.preset = args.preset or (None if args.model else "paper")
    specs = model_specs(args)
    every = {experiment.id for experiment in EXPERIMENTS}
    if is_leader():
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

    error = run_models(paper.batch, specs, args, save)
    if outcomes:
        experiments = paper.experiments(outcomes)
        not_run = every - {experiment.id for experiment in experiments}
        if earlier := set_aside(folder, (folder / name for name in files_of(not_run))):
            say(f"An earlier run's {' and '.join(sorted(not_run))} moved to {earlier}.")
        say_beside(args.output, folder)
        _report(experiments, folder)
    if error:
        raise error


def _report(experiments: list[Experiment], folder: Path) -> None:
    from thinkin.core.export.paper import write_paper  # matplotlib, which only the leader needs

    page = write_paper(experiments, folder)
    print_text(lambda to: to.blocks(overview(experiments)))
    print(printable(str(page)))

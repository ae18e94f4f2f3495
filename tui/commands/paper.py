"""Run the paper's five experiments, and write their figures, data and one HTML page.

Without -m or --preset, the models are the paper's. Run it again to resume.
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from thinkin.tui.commands import arguments, batch


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write")
    batch.add_plan_arguments(parser)
    arguments.add_model_arguments(parser)


def run(args: Namespace) -> None:
    from thinkin.core.documents import save_result, would_lose_a_model
    from thinkin.core.study.batch import Outcome
    from thinkin.core.study.paper import Paper
    from thinkin.core.text import printable

    paper = Paper(batch.plan_from(args, "translation", "ja"))
    args.preset = args.preset or (None if args.model else "paper")
    specs = arguments.model_specs(args)
    batch.make_folder(args.output)
    if paper.left_out and batch.is_leader():
        lacking = " or ".join(paper.left_out)
        print(
            f"The word list has no {lacking}; studies that need them are left out.", file=sys.stderr
        )

    outcomes: list[Outcome] = []

    def earlier_results_stay() -> bool:
        first = paper.experiments(outcomes)[0]
        saved = args.output / f"{first.id}.json"
        return len(outcomes) < len(specs) and would_lose_a_model(first.grids, saved)

    def save(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if earlier_results_stay():
            return
        for experiment in paper.experiments(outcomes):
            save_result(
                experiment.grids or experiment.studies, args.output / f"{experiment.id}.json"
            )

    error = batch.run_models(paper.batch, specs, args, save)
    if outcomes and earlier_results_stay():
        batch.say_kept(args.output)
    elif outcomes:
        from thinkin.core.export.paper import write_paper

        print(printable(str(write_paper(paper.experiments(outcomes), args.output))))
    if error:
        raise error

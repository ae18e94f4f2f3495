"""Draw each language's probability by layer, over a word list. Run it again to resume."""

from argparse import ArgumentParser, Namespace

from thinkin.data.errors import InputError
from thinkin.tui.commands import arguments, batch


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", required=True, choices=("translation", "repetition", "cloze"))
    add("--source", metavar="LANG", help="the language to translate from")
    add("--target", required=True, metavar="LANG", help="the language of the answer")
    add("--track", metavar="LANG,…", help="others to follow (default: en, ja and the source)")
    batch.add_plan_arguments(parser)
    arguments.add_result_arguments(parser)
    arguments.add_model_arguments(parser)


def run(args: Namespace) -> None:
    from msgspec.structs import replace

    from thinkin.core.study.batch import Batch
    from thinkin.tui.commands.results import run_and_deliver
    from thinkin.tui.draw.study import print_studies

    plan = replace(batch.plan_from(args, args.task, args.target, args.source), track=args.track)
    if plan.task != "translation" and plan.source not in (None, plan.target):
        raise InputError(f"The {args.task} task is in one language. Leave out --source.")
    run_and_deliver(Batch([plan]), arguments.model_specs(args), args, print_studies)

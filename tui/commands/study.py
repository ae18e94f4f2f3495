"""Draw each language's probability by layer, over a word list. Run it again to resume."""

from argparse import ArgumentParser, Namespace

from thinkin.data.errors import InputError
from thinkin.tui.commands import arguments, batch


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", required=True, choices=("translation", "repetition", "cloze"))
    add("--source", metavar="LANG", help="the language to translate from")
    add("--target", required=True, metavar="LANG", help="the language of the answer")
    add("--track", metavar="LANG,…", help="languages to follow besides it (default: en,ja)")
    batch.add_plan_arguments(parser)
    arguments.add_result_arguments(parser)
    arguments.add_model_arguments(parser)


def run(args: Namespace) -> None:
    from msgspec.structs import replace

    from thinkin.core.documents import would_lose_a_model
    from thinkin.core.results import StudyRun
    from thinkin.core.study.batch import Batch
    from thinkin.core.study.plan import default_track, list_code
    from thinkin.tui.commands.session import check_output, deliver
    from thinkin.tui.draw.study import print_studies

    source, target = args.source and list_code(args.source), list_code(args.target)
    if args.task != "translation" and source not in (None, target):
        raise InputError(f"The {args.task} task is in one language. Leave out --source.")
    plan = batch.plan_from(args, args.task, target, source)
    track = default_track(plan.words)
    if args.track is not None:
        track = tuple(list_code(name) for name in args.track.split(",") if name.strip())
    work = Batch([replace(plan, track=track)])
    specs = arguments.model_specs(args)
    if batch.is_leader():
        check_output(args)

    runs: list[StudyRun] = []
    error = batch.run_models(
        work, specs, args, lambda outcome: runs.extend(outcome.studies), say_notes=args.json
    )
    if error and runs and args.output and would_lose_a_model(runs, args.output):
        batch.say_kept(args.output)
        args.output = None
    if runs:
        deliver(runs, args, print_studies)
    if error:
        raise error

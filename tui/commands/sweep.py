"""Runs `thinkin sweep`."""

from argparse import Namespace
from pathlib import Path

from rich.text import Text

from thinkin.core.export.checkpoints import export_checkpoints
from thinkin.core.present.study import sweep_table
from thinkin.core.results.output import OutputFolder, set_aside
from thinkin.core.results.study import StudyRun
from thinkin.core.study.batch import Batch, Outcome
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.settings import StudySettings
from thinkin.core.study.sweep import Checkpoint, file_name, read_sweep, saved_studies
from thinkin.core.support.options import given_options
from thinkin.core.support.text import printable
from thinkin.data.errors import InputError
from thinkin.tui.commands.batch import is_leader, run_models
from thinkin.tui.commands.results import inputs_of, print_text, say

_SUMMARY = "summary.csv"


def run(args: Namespace) -> None:
    if args.model or args.preset:
        raise InputError(f"A sweep takes its models from {args.file}. List them there.")
    sweep = read_sweep(
        args.file,
        given_options(StudySettings, args),
        quantize=args.quantize,
        dtype=args.dtype,
        device=args.device,
        trust_remote_code=args.trust_remote_code,
    )
    work = Batch(sweep.plans)
    specs = [point.spec for point in sweep.checkpoints]
    folders = [file_name(plan.name) for plan in sweep.plans]
    if args.dry_run:
        for folder in folders:
            for point in sweep.checkpoints:
                print(printable(str(args.output / folder / point.result_name)))
        return
    if is_leader():
        own = {
            _SUMMARY,
            *(n for p in sweep.checkpoints for n in (p.result_name, p.chart_name) if n),
        }
        names = [Path(folder, name) for folder in folders for name in own]
        output = OutputFolder(
            args.output,
            names,
            (*inputs_of(args, specs), sweep.words_file, *sweep.plans[0].probe.inputs),
        )

    waiting = list(sweep.checkpoints)

    def save(outcome: Outcome) -> None:
        point = waiting.pop([point.spec for point in waiting].index(outcome.spec))
        by_task = zip(folders, outcome.runs, strict=True)
        output.save({f"{folder}/{point.result_name}": [run] for folder, run in by_task}, whole=True)

    error = run_models(work, specs, args, save)
    for folder, plan in zip(folders, sweep.plans, strict=True) if len(waiting) < len(specs) else ():
        _report(args.output / folder, plan, sweep.checkpoints)
    if error:
        raise error


def _report(folder: Path, plan: StudyPlan, points: list[Checkpoint]) -> None:
    """Covers every result of this study in the folder, whichever run made it.

    It reads one task's runs back, so that a whole sweep is never in memory at once.
    """
    runs, others = saved_studies(folder, plan, points)
    export_checkpoints(list(runs.values()), folder / _SUMMARY)
    charts = {point.chart_name: list[StudyRun]() for point in points if point.chart_name}
    for point in points:
        if point.chart_name and (run := runs.get(point.result_name)) and run.curves:
            charts[point.chart_name].append(run)
    for name, own in charts.items():
        if len(own) > 1:
            export_checkpoints(own, folder / name)
    drawn = {name for name, own in charts.items() if len(own) > 1}
    others += [path for path in folder.glob("*-checkpoints.svg") if path.name not in drawn]
    if earlier := set_aside(folder, others):
        say(f"An earlier run's files, which do not belong with these, moved to {earlier}.")
    print_text(lambda to: [*to.blocks([sweep_table(list(runs.values()))]), Text()])

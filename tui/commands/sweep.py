"""Run every study of a TOML file on every model in it. Run it again to resume.

tasks = ["translation", "cloze"]
pairs = [["fr", "ja"], ["en", "zh"]]

[[models]]
name = "EleutherAI/pythia-410m"
revisions = ["step1000", "step16000", "step143000"]
"""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path
from typing import TYPE_CHECKING

from thinkin.data.errors import InputError
from thinkin.tui.commands import arguments, batch

if TYPE_CHECKING:
    from thinkin.core.study.sweep import Checkpoint


def add_arguments(parser: ArgumentParser) -> None:
    parser.formatter_class = RawDescriptionHelpFormatter
    add = parser.add_argument
    add("file", type=Path, metavar="FILE.toml")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write")
    add("--dry-run", action="store_true", help="check the file, and list the results to be made")
    arguments.add_model_arguments(parser)


def run(args: Namespace) -> None:
    from thinkin.core.documents import save_result
    from thinkin.core.study.batch import Batch, Outcome
    from thinkin.core.study.sweep import file_name, read_sweep
    from thinkin.core.text import printable

    if args.model or args.preset:
        raise InputError(f"A sweep takes its models from {args.file}. List them there.")
    sweep = read_sweep(
        args.file,
        quantize=args.quantize,
        dtype=args.dtype,
        device=args.device,
        trust_remote_code=args.trust_remote_code,
    )
    work = Batch(sweep.plans)
    folders = [args.output / file_name(plan.name) for plan in sweep.plans]
    if args.dry_run:
        for folder in folders:
            for point in sweep.checkpoints:
                print(printable(str(_result(folder, point))))
        return
    batch.make_folder(args.output)

    waiting = list(sweep.checkpoints)
    finished: list[Checkpoint] = []

    def save(outcome: Outcome) -> None:
        point = waiting.pop([point.spec for point in waiting].index(outcome.spec))
        for folder, study in zip(folders, outcome.studies, strict=True):
            save_result([study], _result(folder, point))
        finished.append(point)

    error = batch.run_models(work, [point.spec for point in sweep.checkpoints], args, save)
    for folder in folders if finished else ():
        _report(folder, finished)
    if error:
        raise error


def _result(folder: Path, point: "Checkpoint") -> Path:
    return folder / f"{point.file_name}.json"


def _report(folder: Path, points: list["Checkpoint"]) -> None:
    """Reads one task's runs back, so that a whole sweep is never in memory at once."""
    from rich.console import Console

    from thinkin.core.documents import open_result
    from thinkin.core.export.checkpoints import export_checkpoints
    from thinkin.core.results import StudyRun
    from thinkin.tui.draw.study import print_sweep

    opened = (run for point in points for run in open_result(_result(folder, point)))
    runs = [run for run in opened if isinstance(run, StudyRun)]
    export_checkpoints(runs, folder / "summary.csv")
    for series in dict.fromkeys(point.series for point in points if point.series):
        own = [r for r, p in zip(runs, points, strict=True) if p.series == series and r.curves]
        if len(own) > 1:
            export_checkpoints(own, folder / f"{series}-checkpoints.svg")
    print_sweep(runs, Console(highlight=False, markup=False, emoji=False))

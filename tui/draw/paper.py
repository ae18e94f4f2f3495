"""The paper's experiments in a few lines each, for the `paper` command."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from thinkin.core.present import captions
from thinkin.core.present.verdicts import verdicts
from thinkin.core.results.study import StudyRun
from thinkin.core.study.curves import counted_items, summary_of
from thinkin.core.study.paper import Experiment
from thinkin.core.support.text import percent, printable
from thinkin.tui.draw.study import takeover_cell


def print_paper(experiments: Sequence[Experiment], console: Console) -> None:
    for experiment in experiments:
        console.print(Text(experiment.title, "bold"))
        if experiment.studies:
            console.print(_table(experiment.studies))
        for sentence in verdicts(experiment):
            console.print(Text(printable(sentence)))
        console.print()
    if any(run.source for experiment in experiments for run in experiment.studies):
        console.print(Text(f"* {captions.SOURCE_TERMS}", "dim"))


def _table(runs: Sequence[StudyRun]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in "model", "task", "n", "right", "middle shares", "takeover":
        table.add_column(heading, overflow="fold", justify="right" if heading == "n" else "left")
    models = [run.model for run in runs]
    previous = None
    for run in sorted(runs, key=lambda run: models.index(run.model)):
        summary = summary_of(run)
        shares = (
            f"{code}{'*' if code == run.source else ''} {percent(own.middle_share)}"
            for code, own in summary.languages.items()
        )
        cells = (
            captions.model_title(run, runs) if run.model != previous else "",
            f"{run.source}→{run.target}" if run.source else run.task,
            f"{len(counted_items(run)):,}",
            percent(run.accuracy),
            " ".join(shares) if summary.has_shares else "too little to share",
            takeover_cell(summary),
        )
        table.add_row(*(Text(printable(cell)) for cell in cells))
        previous = run.model
    return table

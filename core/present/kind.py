"""What a kind of result supplies, in order to be opened, viewed and exported."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import asdict

from thinkin.core.plugins import RESULT_KINDS
from thinkin.core.present.blocks import Page
from thinkin.core.present.captions import settings_of
from thinkin.core.present.window import Selection, Window
from thinkin.core.results.run import Run

RowGroup = dict[str, Any]
"""Some rows of a tidy table, by column. An array or a list has an entry for each of the rows, any
other value holds for all of them, and a column that is left out is empty."""


@dataclass(frozen=True)
class ResultKind:
    run_type: type[Run]
    present: Callable[[Sequence[Any], Selection], Page]
    columns: Sequence[str]
    rows: Callable[[Sequence[Any], Window], Iterable[RowGroup]]


def kind_of(runs: Sequence[Run]) -> ResultKind:
    kind: ResultKind = RESULT_KINDS[runs[0].kind]
    return kind


def page_of(runs: Sequence[Run], selection: Selection | None = None) -> Page:
    return kind_of(runs).present(runs, selection or Selection())


def settings_rows(run: Run, window: Window) -> Iterator[RowGroup]:
    """How a run was made, in the columns `measure`, `text`, `label`, `layer` and `value`."""
    yield from ({"measure": name, "text": text} for name, text in settings_of(run).items())
    yield from ({"measure": "note", "text": omission} for omission in window.omissions(run))
    for intervention in run.probe.interventions:
        for name, values in asdict(intervention).items():
            if isinstance(values, tuple) and values:
                yield {
                    "measure": f"{intervention.kind}_{name}",
                    "label": np.arange(len(values)),
                    "layer": getattr(intervention, "layer", None),
                    "value": np.array(values),
                }

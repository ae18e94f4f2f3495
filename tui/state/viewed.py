"""A saved result that is open in the explorer."""

from collections.abc import Sequence

from thinkin.core.hub.spec import DTYPES, QUANTIZATIONS, ModelSpec
from thinkin.core.probes.query import LensQuery
from thinkin.core.probes.words import as_words
from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Run
from thinkin.core.results.study import StudyRun
from thinkin.core.results.words import Scores, WordScore
from thinkin.core.study.curves import as_study
from thinkin.data.prompts import PromptEntry
from thinkin.tui.state.workspace import Workspace


def spec_of(run: Run) -> ModelSpec:
    quantize = run.quantize if run.quantize in QUANTIZATIONS else None
    dtype = run.dtype if run.dtype in DTYPES else None
    return ModelSpec(run.model.strip() or "unknown", quantize, dtype)


def typed_words(words: dict[str, WordScore]) -> dict[str, str]:
    return {label: word.typed for label, word in words.items()}


class ViewedResult:
    """Grids go to the Lens and Compare tabs, studies to Study, and other kinds to their own tab."""

    def __init__(self, runs: Sequence[Run] = ()) -> None:
        self.runs = [as_study(run) if isinstance(run, Scores) else run for run in runs]
        self.grids = [run for run in self.runs if isinstance(run, Grid)]
        self.studies = [run for run in self.runs if isinstance(run, StudyRun)]
        self.others = [] if self.grids or self.studies else self.runs

    def prompts(self) -> list[PromptEntry]:
        words = {grid.prompt: typed_words(grid.words) for grid in self.grids}
        return [PromptEntry(prompt, its_words, "result") for prompt, its_words in words.items()]

    def grid_for(self, spec: ModelSpec, query: LensQuery) -> Grid | None:
        """Of a pair, the one before or the one after its interventions, as the query asks."""
        found = [
            grid for grid in self.grids if (spec_of(grid), grid.prompt) == (spec, query.prompt)
        ]
        after = bool(query.probe.interventions)
        return min(found, key=lambda grid: bool(grid.probe.interventions) != after, default=None)

    def workspace(self, last: Workspace) -> Workspace:
        """The result's prompt, models and probe, in the user's own colours."""
        specs = tuple(dict.fromkeys(map(spec_of, self.runs)))
        own = (run.probe for run in self.runs if spec_of(run) == specs[0])
        probe = max(own, key=lambda probe: bool(probe.interventions))
        workspace = Workspace(
            model=specs[0],
            compared=specs,
            studied=specs,
            probe=probe,
            theme=last.theme,
            ramp=last.ramp,
        )
        if not self.grids:
            return workspace.changed(tab="study" if self.studies else "result")
        first, words = self.grids[0], typed_words(self.grids[0].words)
        as_words(words)  # refuses a file's bad words before they reach the screen
        return workspace.changed(
            tab="compare" if specs[1:] else "lens", prompt=first.prompt, words=words
        )

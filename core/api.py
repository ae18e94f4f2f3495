"""A loaded model: the Python API."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from thinkin.core.interventions.prompt_pairs import prompt_pairs
from thinkin.core.interventions.shift import Direction, measure_direction
from thinkin.core.lenses.tuned.fitting import fit_lens
from thinkin.core.lenses.tuned.record import FitResult, FitSettings, read_training_text
from thinkin.core.probes.intervention import Intervention
from thinkin.core.probes.probe import Probe
from thinkin.core.probes.query import LensQuery
from thinkin.core.probes.words import WordLike, as_words
from thinkin.core.readout.probed import ProbedModel
from thinkin.core.results.grid import Grid
from thinkin.core.results.words import Scores
from thinkin.core.support.progress import Report, ignore
from thinkin.data.errors import InputError
from thinkin.data.wordlist import WordsLike

_FIT = FitSettings()


def _probe(tuned_lens: Any = None, shift: Intervention | None = None, **fields: Any) -> Probe:
    """`tuned_lens=` is another name for `lens=`, and `shift=` adds one intervention."""
    probe = Probe(**fields, **({"lens": tuned_lens} if tuned_lens else {}))
    return replace(probe, interventions=(*probe.interventions, shift)) if shift else probe


class Model(ProbedModel):
    """Made by `thinkin.core.load`."""

    def lens(
        self,
        prompt: str,
        top_k: int = 5,
        *,
        words: Mapping[str, WordLike] | None = None,
        pins: Sequence[int | str] = (),
        languages: bool = False,
        chat: bool = False,
        continuation: Sequence[int] = (),
        generate: int = 0,
        **probe: Any,
    ) -> Grid:
        """The lens at every layer and position. Reuses the last prompt's unchanged start.

        `probe` is any of `lens=`, `interventions=` and `sublayers=`.
        """
        query = LensQuery(
            prompt,
            as_words(words or {}),
            top_k,
            tuple(pins),
            languages,
            chat,
            tuple(map(int, continuation)),
            generate,
            _probe(**probe),
        )
        return self.grid(query)

    def score(
        self,
        prompts: Sequence[str],
        words: Mapping[str, Sequence[WordLike]],
        *,
        scoring: str = "word",
        **probe: Any,
    ) -> Scores:
        """The probability at each layer of one word in each language after each prompt."""
        if isinstance(prompts, str) or not len(prompts):
            raise InputError("Give score() a list of at least one prompt.")
        for label, column in words.items():
            if isinstance(column, str) or len(column) != len(prompts):
                raise InputError(f"Give {label!r} a list of {len(prompts)} words, one a prompt.")
        questions = [
            self.pose(prompt, dict(zip(words, row, strict=True)), scoring)
            for prompt, *row in zip(prompts, *words.values(), strict=True)
        ]
        scores = self.answer(questions, self.prepare(_probe(**probe)))
        scores.scoring = scoring
        return scores

    def language_direction(
        self,
        source: str,
        target: str,
        *,
        words: WordsLike = None,
        pairs: int = 32,
        seed: int = 0,
        report: Report = ignore,
    ) -> Direction:
        """The mean difference between the states that answer in `target` and in `source`."""
        return measure_direction(self, prompt_pairs(source, target, words, pairs, seed), report)

    def fit_lens(
        self,
        text: str | Path,
        folder: Path | str,
        *,
        steps: int = _FIT.steps,
        batch: int = _FIT.batch,
        seed: int = _FIT.seed,
        overwrite: bool = False,
        encoding: str | None = None,
        report: Report = ignore,
    ) -> FitResult:
        """Train a tuned lens on a text, or a Path's. If it is stopped, the same call resumes."""
        settings, folder = FitSettings(steps, batch, seed), Path(folder).expanduser()
        if isinstance(text, Path):
            text = read_training_text(text.expanduser(), encoding, folder)
        return self.work(partial(fit_lens, self, text, folder, settings, overwrite, report))

"""A loaded model: the Python API."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from thinkin.core.interventions.prompt_pairs import prompt_pairs
from thinkin.core.interventions.shift import Direction
from thinkin.core.interventions.shift_trial import measure_direction
from thinkin.core.lenses.tuned.fitting import fit_lens
from thinkin.core.lenses.tuned.record import FitResult, FitSettings, read_training_text
from thinkin.core.model.runner import Runner
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.probes.intervention import Shift
from thinkin.core.probes.query import SCORINGS, LensQuery, Probe, as_word, as_words
from thinkin.core.readout.grids import Focus
from thinkin.core.readout.live import LiveNetwork
from thinkin.core.readout.reader import Reader
from thinkin.core.readout.scoring import Question, answer, pose
from thinkin.core.results.grid import Grid
from thinkin.core.results.partial import Columns, PartialGrid
from thinkin.core.results.run import Run, origin_fields
from thinkin.core.results.words import Scores
from thinkin.core.support.progress import Report, ignore
from thinkin.data.errors import InputError
from thinkin.data.wordlist import WordsLike

WordLike = str | Sequence[str]
"""A word, or a word followed by its synonyms."""

_FIT = FitSettings()
_Result = TypeVar("_Result")


class Model:
    """Made by `thinkin.core.load`."""

    def __init__(
        self,
        network: Any,
        tokenizer: Tokenizer,
        name: str,
        *,
        revision: str | None = None,
        quantize: str | None = None,
        fingerprint: str = "",
    ) -> None:
        self.name, self.tokenizer = name, tokenizer
        self._fingerprint = fingerprint
        libraries = ["thinkin", "torch", "transformers", *(["bitsandbytes"] if quantize else [])]
        versions = {library: version(library) for library in libraries}
        self._live = LiveNetwork(
            network, tokenizer, model=name, revision=revision, quantize=quantize, versions=versions
        )

    @property
    def network(self) -> Any:
        """The transformers model, to edit, hook or train. From now on no result is reused."""
        return self._live.hand_over()

    @property
    def runner(self) -> Runner:
        return self._live.now().runner

    @property
    def reader(self) -> Reader:
        return self._live.now().reader

    @property
    def origin(self) -> Run:
        """What every result of this model records about how it was made."""
        return self._live.now().origin

    @property
    def fingerprint(self) -> str:
        """Stands for the weights in the study cache. Empty once they may have been changed."""
        return "" if self._live.is_held else self._fingerprint

    @fingerprint.setter
    def fingerprint(self, _: str) -> None:
        self._live.hand_over()

    @property
    def prompts_at_once(self) -> int:
        """How many prompts `score` runs together."""
        return 8 if self.runner.device.type == "cpu" else 64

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
        sublayers: bool = False,
        tuned_lens: str | None = None,
        shift: Shift | None = None,
    ) -> Grid:
        """The lens at every layer and position. Reuses the last prompt's unchanged start."""
        probe = Probe(sublayers, tuned_lens and str(tuned_lens), shift)
        tracked = as_words(words or {})
        appended = tuple(map(int, continuation))
        return self.grid(
            LensQuery(
                prompt, tracked, top_k, tuple(pins), languages, chat, appended, generate, probe
            )
        )

    def grid(self, query: LensQuery) -> Grid:
        for step in self.stream(query):
            if isinstance(step, PartialGrid):
                grid = step.grid
        self._live.now().lens.release_arrays()
        return grid

    def stream(
        self, query: LensQuery, focus: Focus = lambda: None
    ) -> Iterator[PartialGrid | Columns]:
        """The grid as it fills in, nearest to the focus first."""
        lens = self._live.now().lens
        if self._live.is_held:
            lens.forget()
        steps = lens.stream(query, focus)
        while (step := self.work(lambda: next(steps, None))) is not None:
            yield step

    def score(
        self,
        prompts: Sequence[str],
        words: Mapping[str, Sequence[WordLike]],
        *,
        scoring: str = "word",
        sublayers: bool = False,
        tuned_lens: str | None = None,
        shift: Shift | None = None,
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
        scores = self.answer(questions, Probe(sublayers, tuned_lens and str(tuned_lens), shift))
        scores.scoring = scoring
        return scores

    def pose(self, prompt: str, words: Mapping[str, WordLike], scoring: str = "word") -> Question:
        """Tokenise a prompt and its words, for `answer`."""
        if scoring not in SCORINGS:
            raise InputError(f"Scoring must be one of {', '.join(SCORINGS)}, not {scoring!r}.")
        checked = {label: as_word(word) for label, word in words.items()}
        ids = self.tokenizer.encode_prompt(prompt)
        return pose(self.runner, self.tokenizer, prompt, ids, checked, scoring)

    def answer(self, questions: Sequence[Question], probe: Probe) -> Scores:
        now, size, answers = self._live.now(), self.prompts_at_once, []
        for start in range(0, len(questions), size):
            some = questions[start : start + size]
            answers += self.work(partial(answer, now.runner, now.reader, some, probe))
        ids = {token for question in questions for token in question.tokens()}
        vocabulary = {token: self.tokenizer.text(token) for token in sorted(ids)}
        return Scores(
            **origin_fields(now.origin, layers=now.runner.layers(probe), vocabulary=vocabulary),
            lens=probe.lens_name,
            shift=probe.shift,
            prompts=[question.prompt for question in questions],
            token_ids=[question.token_ids for question in questions],
            words=[words for words, _ in answers],
            entropy=np.stack([entropy for _, entropy in answers]),
        )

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
        parallel = prompt_pairs(source, target, words, pairs, seed)
        return measure_direction(self, parallel, report)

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
        if isinstance(text, Path):
            text = read_training_text(text.expanduser(), encoding)
        settings = FitSettings(steps, batch, seed)
        folder = Path(folder).expanduser()
        return self.work(partial(fit_lens, self, text, folder, settings, overwrite, report))

    def forget(self) -> None:
        """Lets go of all that is kept to save time later: the last prompt, and a tuned lens."""
        self._live.forget()

    def work(self, task: Callable[[], _Result]) -> _Result:
        """Runs a task that uses `runner` or `reader`."""
        return self._live.work(task)

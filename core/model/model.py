"""A loaded model: the Python API."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from thinkin.core.cells import Columns, PartialGrid
from thinkin.core.direction import Direction
from thinkin.core.fit import FitResult, FitSettings, read_training_text
from thinkin.core.model.anatomy import discover
from thinkin.core.model.fitting import fit_lens
from thinkin.core.model.lens import Focus, Lens
from thinkin.core.model.memory import OutOfMemory, is_out_of_memory
from thinkin.core.model.products import install_products
from thinkin.core.model.proofs import prove
from thinkin.core.model.reader import Reader
from thinkin.core.model.runner import Runner, probe_ids
from thinkin.core.model.scoring import Question, answer, check_length, pose
from thinkin.core.model.shift import measure_direction
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.options import SCORINGS, LensQuery, View, as_word, as_words
from thinkin.core.parallel import parallel_prompts
from thinkin.core.progress import Report, ignore
from thinkin.core.results import Grid, Run, Scores, Shift
from thinkin.data.errors import InputError
from thinkin.data.wordlist import WordList

WordLike = str | Sequence[str]
"""A word, or a word followed by its synonyms."""

_FIT = FitSettings()


@contextmanager
def _inference() -> Iterator[None]:
    """cuDNN's attention, the default on an H100, stalls to make a plan for each new length."""
    enabled = torch.backends.cuda.cudnn_sdp_enabled()
    try:
        torch.backends.cuda.enable_cudnn_sdp(False)
        with torch.no_grad():
            yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(enabled)


def _devices_of(network: Any) -> str:
    """Accelerate leaves a shell for an offloaded weight, and offloaded codes are on the CPU."""
    names = sorted({str(weight.device) for weight in network.parameters()})
    away = {"meta", "cpu"} if {*names} - {"meta", "cpu"} else {"meta"}
    working = [name for name in names if name not in away]
    return " + ".join(working if working == names else [*working, "offloaded"])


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
        self.fingerprint = fingerprint
        """Changes with the model's files."""
        install_products(network.eval().requires_grad_(False))
        with _inference():
            self.runner = Runner(network, discover(network, probe_ids(network, 4)))
            prove(self.runner)
        libraries = ["thinkin", "torch", "transformers", *(["bitsandbytes"] if quantize else [])]
        self.origin = Run(
            model=name,
            revision=revision,
            dtype=str(network.dtype).removeprefix("torch."),
            quantize=quantize,
            device=_devices_of(network),
            versions={library: version(library) for library in libraries},
            layers=self.runner.layers(View()),
        )
        """What every result of this model records about how it was made."""
        self.forget()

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
        view = View(sublayers, tuned_lens and str(tuned_lens), shift)
        tracked = as_words(words or {})
        appended = tuple(map(int, continuation))
        return self.grid(
            LensQuery(
                prompt, tracked, top_k, tuple(pins), languages, chat, appended, generate, view
            )
        )

    def grid(self, query: LensQuery) -> Grid:
        for step in self.stream(query):
            if isinstance(step, PartialGrid):
                grid = step.grid
        self._lens.release_arrays()
        return grid

    def stream(
        self, query: LensQuery, focus: Focus = lambda: None
    ) -> Iterator[PartialGrid | Columns]:
        """The grid as it fills in, nearest to the focus first."""
        steps = self._lens.stream(query, focus)
        while True:
            with self.working():
                step = next(steps, None)
            if step is None:
                return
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
        return self.answer(questions, View(sublayers, tuned_lens and str(tuned_lens), shift))

    def pose(self, prompt: str, words: Mapping[str, WordLike], scoring: str = "word") -> Question:
        """Tokenise a prompt and its words, for `answer`."""
        if scoring not in SCORINGS:
            raise InputError(f"Scoring must be one of {', '.join(SCORINGS)}, not {scoring!r}.")
        checked = {label: as_word(word) for label, word in words.items()}
        ids = self.tokenizer.encode_prompt(prompt)
        question = pose(self.tokenizer, prompt, ids, checked, scoring)
        check_length(self.runner, question)
        return question

    def answer(self, questions: Sequence[Question], view: View) -> Scores:
        answers = []
        with self.working():
            for start in range(0, len(questions), self.prompts_at_once):
                some = questions[start : start + self.prompts_at_once]
                answers += answer(self.runner, self.reader, some, view)
        return Scores(
            layers=self.runner.layers(view),
            token_ids=[question.token_ids for question in questions],
            words=[words for words, _ in answers],
            entropy=np.stack([entropy for _, entropy in answers]),
        )

    def language_direction(
        self,
        source: str,
        target: str,
        *,
        words: WordList | None = None,
        pairs: int = 32,
        seed: int = 0,
        report: Report = ignore,
    ) -> Direction:
        """The mean difference between the states that answer in `target` and in `source`."""
        return measure_direction(self, parallel_prompts(source, target, words, pairs, seed), report)

    def fit_lens(
        self,
        text: str | Path,
        folder: Path | str,
        *,
        steps: int = _FIT.steps,
        batch: int = _FIT.batch,
        seed: int = _FIT.seed,
        overwrite: bool = False,
        report: Report = ignore,
    ) -> FitResult:
        """Train a tuned lens on a text, or a Path's. If it is stopped, the same call resumes."""
        if isinstance(text, Path):
            text, _ = read_training_text(text.expanduser())
        settings = FitSettings(steps, batch, seed)
        with self.working():
            return fit_lens(self, text, Path(folder).expanduser(), settings, overwrite, report)

    def forget(self) -> None:
        """Lets go of all that is kept to save time later: the last prompt, and a tuned lens."""
        self.reader = Reader(self.runner, self.origin)
        self._lens = Lens(self.runner, self.reader, self.tokenizer, self.origin)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Runs without gradients, and explains running out of memory."""
        try:
            with _inference():
                yield
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            self._lens.forget()
            cause = f"{self.name} ran out of memory on {self.origin.device}."
            raise OutOfMemory(
                f"{cause} A shorter prompt needs less.", self.origin.quantize
            ) from error

"""A loaded model: the Python API."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from thinkin.core.cells import Columns, PartialGrid
from thinkin.core.direction import Direction
from thinkin.core.fit import FitResult, FitSettings, read_training_text
from thinkin.core.model.anatomy import discover
from thinkin.core.model.fitting import fit_lens
from thinkin.core.model.hooks import has_global_hooks, hooked_modules, without_hooks
from thinkin.core.model.lens import Focus, Lens
from thinkin.core.model.memory import OutOfMemory, is_out_of_memory
from thinkin.core.model.products import drop_copies, install_products
from thinkin.core.model.proofs import prove, prove_steps
from thinkin.core.model.reader import Reader
from thinkin.core.model.runner import Runner, probe_ids
from thinkin.core.model.scoring import Question, answer, pose
from thinkin.core.model.shift import measure_direction
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.options import SCORINGS, LensQuery, View, as_word, as_words
from thinkin.core.parallel import parallel_prompts
from thinkin.core.progress import Report, ignore
from thinkin.core.results import Grid, Run, Scores, Shift, origin_fields
from thinkin.core.swapping import surely
from thinkin.data.errors import InputError
from thinkin.data.wordlist import WordsLike, word_list

WordLike = str | Sequence[str]
"""A word, or a word followed by its synonyms."""

_FIT = FitSettings()
_Result = TypeVar("_Result")


def _in_inference(work: Callable[[], _Result], training: Sequence[Any] = ()) -> _Result:
    """With no gradients and, in the `training` modules, no dropout.

    cuDNN's attention, the default on an H100, stalls to make a plan for each new length.
    """

    def switch(gradients: bool, cudnn: bool, dropout: bool) -> None:
        torch.set_grad_enabled(gradients)
        torch.backends.cuda.enable_cudnn_sdp(cudnn)
        for module in training:
            module.training = dropout

    def switched() -> _Result:
        switch(False, False, False)
        return work()

    before = torch.is_grad_enabled(), torch.backends.cuda.cudnn_sdp_enabled(), True
    return surely(switched, partial(switch, *before))


def _devices_of(network: Any) -> str:
    """Accelerate leaves a shell for an offloaded weight, and offloaded codes are on the CPU."""
    names = sorted({str(weight.device) for weight in network.parameters()})
    away = {"meta", "cpu"} if {*names} - {"meta", "cpu"} else {"meta"}
    working = [name for name in names if name not in away]
    return " + ".join(working if working == names else [*working, "offloaded"])


def _structure_of(network: Any) -> list[object]:
    """All that the anatomy and the proofs depend on. Values are not in it: they are read live."""
    head = network.get_output_embeddings()
    tensors = (getattr(head, name, None) for name in ("weight", "bias"))
    return [
        *network.modules(),
        *((t.data_ptr(), t.shape, t.dtype) for t in tensors if t is not None),
        {(weight.device, weight.dtype) for weight in network.parameters()},
        network.config.to_dict(),
    ]


@dataclass(frozen=True)
class _Examined:
    """What is known of the network while its structure stays as it is."""

    runner: Runner
    origin: Run
    reader: Reader
    lens: Lens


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
        self._network, self._fingerprint = network, fingerprint
        self._revision, self._quantize = revision, quantize
        self._structure: list[object] | None = None
        """As it was last examined. None until a user holds the network."""
        self._trainable = [weight for weight in network.parameters() if weight.requires_grad]
        install_products(network.eval().requires_grad_(False))
        self._examined = self._parts_for(_in_inference(self._examine))

    def _examine(self) -> Runner:
        anatomy = discover(self._network, probe_ids(self._network, 4))
        prove(runner := Runner(self._network, anatomy.uncopied() if self._held else anatomy))
        return runner

    def _parts_for(self, runner: Runner) -> _Examined:
        libraries = ["thinkin", "torch", "transformers"]
        libraries += ["bitsandbytes"] if self._quantize else []
        origin = Run(
            model=self.name,
            revision=self._revision,
            dtype=str(self._network.dtype).removeprefix("torch."),
            quantize=self._quantize,
            device=_devices_of(self._network),
            versions={library: version(library) for library in libraries},
            layers=runner.layers(View()),
        )
        return self._with_nothing_kept(runner, origin)

    def _with_nothing_kept(self, runner: Runner, origin: Run) -> _Examined:
        reader = Reader(runner, origin)
        return _Examined(runner, origin, reader, Lens(runner, reader, self.tokenizer, origin))

    @property
    def _held(self) -> bool:
        return self._structure is not None

    @property
    def network(self) -> Any:
        """The transformers model, to edit, hook or train. From now on no result is reused."""
        self._hand_over()
        return self._network

    def _hand_over(self) -> None:
        if self._held:
            return
        runner = self._examined.runner
        drop_copies(self._network)
        for weight in self._trainable:
            weight.requires_grad_(True)
        runner.anatomy = runner.anatomy.uncopied()
        # These are learnt by watching a run, which an ablation or a wrapper would mislead.
        self._trial(partial(prove_steps, runner))
        with suppress(InputError):
            self._trial(lambda: runner.attention_outputs)
        self._structure = _structure_of(self._network)

    def _trial(self, work: Callable[[], _Result]) -> _Result:
        return self.work(partial(without_hooks, self._network, work))

    def _now(self) -> _Examined:
        """Follows whatever has been done to a network that a user holds."""
        if has_global_hooks():
            self._hand_over()
        if self._held:
            if (structure := _structure_of(self._network)) != self._structure:
                runner = self._trial(self._examine)
                runner.can_step = self._examined.runner.can_step
                self._examined = self._parts_for(runner)
                self._structure = structure
            self._examined.runner.hooked = hooked_modules(self._network)
        return self._examined

    @property
    def runner(self) -> Runner:
        return self._now().runner

    @property
    def reader(self) -> Reader:
        return self._now().reader

    @property
    def origin(self) -> Run:
        """What every result of this model records about how it was made."""
        return self._now().origin

    @property
    def fingerprint(self) -> str:
        """Stands for the weights in the study cache. Empty once they may have been changed."""
        return "" if self._held or has_global_hooks() else self._fingerprint

    @fingerprint.setter
    def fingerprint(self, _: str) -> None:
        self._hand_over()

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
        self._examined.lens.release_arrays()
        return grid

    def stream(
        self, query: LensQuery, focus: Focus = lambda: None
    ) -> Iterator[PartialGrid | Columns]:
        """The grid as it fills in, nearest to the focus first."""
        lens = self._now().lens
        if self._held:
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
        scores = self.answer(questions, View(sublayers, tuned_lens and str(tuned_lens), shift))
        scores.scoring = scoring
        return scores

    def pose(self, prompt: str, words: Mapping[str, WordLike], scoring: str = "word") -> Question:
        """Tokenise a prompt and its words, for `answer`."""
        if scoring not in SCORINGS:
            raise InputError(f"Scoring must be one of {', '.join(SCORINGS)}, not {scoring!r}.")
        checked = {label: as_word(word) for label, word in words.items()}
        ids = self.tokenizer.encode_prompt(prompt)
        return pose(self.runner, self.tokenizer, prompt, ids, checked, scoring)

    def answer(self, questions: Sequence[Question], view: View) -> Scores:
        now, size, answers = self._now(), self.prompts_at_once, []
        for start in range(0, len(questions), size):
            some = questions[start : start + size]
            answers += self.work(partial(answer, now.runner, now.reader, some, view))
        ids = {token for question in questions for token in question.tokens()}
        vocabulary = {token: self.tokenizer.text(token) for token in sorted(ids)}
        return Scores(
            **origin_fields(now.origin, layers=now.runner.layers(view), vocabulary=vocabulary),
            lens=view.lens_name,
            shift=view.shift,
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
        parallel = parallel_prompts(source, target, word_list(words), pairs, seed)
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
        self._examined = self._with_nothing_kept(self._examined.runner, self._examined.origin)

    def work(self, task: Callable[[], _Result]) -> _Result:
        """Runs the task in inference, and explains running out of memory."""
        training = [m for m in self._network.modules() if m.training] if self._held else []
        try:
            return _in_inference(task, training)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            self._examined.lens.forget()
            origin = self._examined.origin
            cause = f"{self.name} ran out of memory on {origin.device}."
            raise OutOfMemory(f"{cause} A shorter prompt needs less.", origin.quantize) from error

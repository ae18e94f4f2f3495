"""A loaded model, as lenses, interventions, studies and the engine use it."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from thinkin.core.model.anatomy import NotFinite
from thinkin.core.model.branches import Tree, branch_states
from thinkin.core.model.runner import Runner
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.probes.intervention import Intervention
from thinkin.core.probes.probe import Probe
from thinkin.core.probes.query import LensQuery
from thinkin.core.probes.words import SCORINGS, WordLike, as_word
from thinkin.core.readout.grids import Focus
from thinkin.core.readout.lens import stamp_of
from thinkin.core.readout.live import LiveNetwork
from thinkin.core.readout.reader import Reader
from thinkin.core.readout.scoring import Question, answer, pose
from thinkin.core.results.grid import Grid
from thinkin.core.results.partial import Columns, PartialGrid
from thinkin.core.results.run import Array, Run, origin_fields
from thinkin.core.results.words import Scores
from thinkin.core.support.progress import Report, ignore
from thinkin.data.errors import InputError

_Result = TypeVar("_Result")
_REMEMBERED = 8


class ProbedModel:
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
        self._remembered: dict[Hashable, Any] = {}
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

    def prepare(self, probe: Probe, report: Report = ignore) -> Probe:
        """The probe with its interventions worked out for this model. Its lens is checked."""
        self.work(partial(self.reader.lens, probe))

        def prepared(asked: Intervention) -> Intervention:
            own = asked.prepare(self, report)
            return asked if own is asked else replace(own, asked=asked.typed)

        return replace(probe, interventions=tuple(map(prepared, probe.interventions)))

    def origin_under(self, probe: Probe) -> Run:
        """What a result records, for a probe that is prepared."""
        lens, layers = self.reader.lens(probe).source.title, self.runner.layers(probe)
        held = self._live.is_held
        return replace(self.origin, probe=probe, lens=lens, layers=layers, possibly_edited=held)

    def cache_key(self, probe: Probe) -> tuple[object, ...] | None:
        """Stands for the weights and a prepared probe. None where a change could go unseen:
        in a network that a user holds, or in code that is not this version of thinkin's."""
        lens = self.reader.lens(probe)
        homes = (type(part).__module__ for part in (lens, *probe.interventions))
        if not self.fingerprint or not all(home.startswith("thinkin.") for home in homes):
            return None
        return self.fingerprint, probe.sublayers, stamp_of(lens.source), probe.interventions

    def remembered(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        """Keeps a few results that depend on the weights alone, while nobody can change those."""
        if self._live.is_held:
            return compute()
        result: _Result = self._remembered.pop(key) if key in self._remembered else compute()
        self._remembered = dict([*self._remembered.items(), (key, result)][-_REMEMBERED:])
        return result

    def grid(self, query: LensQuery, report: Report = ignore) -> Grid:
        for step in self.stream(query, report=report):
            if isinstance(step, PartialGrid):
                grid = step.grid
        self._live.now().grids.release_arrays()
        return grid

    def stream(
        self, query: LensQuery, focus: Focus = lambda: None, report: Report = ignore
    ) -> Iterator[PartialGrid | Columns]:
        """The grid as it fills in, nearest to the focus first."""
        query.check()
        query = replace(query, probe=self.prepare(query.probe, report))
        grids = self._live.now().grids
        if self._live.is_held:
            grids.forget()
        steps = grids.stream(query, self.origin_under(query.probe), focus)
        while (step := self.work(lambda: next(steps, None))) is not None:
            yield step

    def pose(self, prompt: str, words: Mapping[str, WordLike], scoring: str = "word") -> Question:
        """Tokenise a prompt and its words, for `answer`."""
        if scoring not in SCORINGS:
            raise InputError(f"Scoring must be one of {', '.join(SCORINGS)}, not {scoring!r}.")
        checked = {label: as_word(word) for label, word in words.items()}
        ids = self.tokenizer.encode_prompt(prompt)
        return pose(self.runner, self.tokenizer, prompt, ids, checked, scoring)

    def answer(self, questions: Sequence[Question], probe: Probe, **how: bool) -> Scores:
        """`probe` is prepared. With `last_layer_only=True`, only the model's output is read."""
        now, size, answers = self._live.now(), self.prompts_at_once, []
        for start in range(0, len(questions), size):
            some = questions[start : start + size]
            answers += self.work(partial(answer, now.runner, now.reader, some, probe, None, **how))
        ids = {token for question in questions for token in question.tokens()}
        vocabulary = {token: self.tokenizer.text(token) for token in sorted(ids)}
        return Scores(
            **origin_fields(self.origin_under(probe), vocabulary=vocabulary),
            prompts=[question.prompt for question in questions],
            token_ids=[question.token_ids for question in questions],
            words=[each.words for each in answers],
            entropy=np.stack([each.entropy for each in answers]),
        )

    def last_states(self, prompts: Sequence[str]) -> Array:
        """The residual stream at the end of each prompt, as [prompt][layer][width]."""
        trees = [Tree(self.pose(prompt, {}).token_ids, [()]) for prompt in prompts]
        states = self.work(partial(branch_states, self.runner, trees, Probe())).float().cpu()
        if not states.isfinite().all():
            raise NotFinite
        return states.numpy()

    def forget(self) -> None:
        """Lets go of all that is kept to save time later: the last prompt, and a lens."""
        self._live.forget()

    def work(self, task: Callable[[], _Result]) -> _Result:
        """Runs a task that uses `runner` or `reader`."""
        return self._live.work(task)

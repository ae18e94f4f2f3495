"""Runs a hooked network as `generate()` would: the prompt whole, and then a token at a time.

A hook can depend on the shape of what it is given, as `x[:, -1] += v` does, so nothing is packed,
padded or taken from another prompt.
"""

import copy
from typing import Any

from torch import Tensor

from thinkin.core.model.runner import Runner
from thinkin.core.probes.probe import Probe


class HookedPasses:
    def __init__(self, runner: Runner, prompt: list[int], probe: Probe) -> None:
        self._runner, self._prompt, self._probe = runner, prompt, probe
        self.prompt_states, self._prompt_cache = runner.run_through(prompt, probe)
        self._fed: list[int] = []
        self._states: list[Tensor] = []
        self._cache: Any = None

    def along(self, path: tuple[int, ...]) -> list[Tensor]:
        """The stream after each token of a continuation. One that extends the last is cheap."""
        if not self._fed or list(path[: len(self._fed)]) != self._fed:
            self._fed, self._states = [], []
            self._cache = copy.deepcopy(self._prompt_cache) if path else None
        for token in path[len(self._fed) :]:
            self._fed.append(token)
            text = self._prompt + self._fed
            start = 0 if self._cache is None else len(text) - 1
            run = self._runner.run_through
            states, self._cache = run(text[start:], self._probe, self._cache, start)
            self._states.append(states[-1].clone())
        return self._states

    def at(self, path: tuple[int, ...]) -> Tensor:
        return self.along(path)[-1] if path else self.prompt_states[-1].clone()

"""Runs a hooked network as `generate()` would: the prompt whole, and then a token at a time.

A hook can depend on the shape of what it is given, as `x[:, -1] += v` does, so nothing is packed,
padded or taken from another prompt.
"""

import copy
from typing import Any

from torch import Tensor

from thinkin.core.model.runner import Runner
from thinkin.core.probes.query import Probe


class Passes:
    def __init__(self, runner: Runner, prompt: list[int], probe: Probe) -> None:
        self._runner, self._prompt, self._view = runner, prompt, probe
        self.prompt_states, self._prompt_cache = runner.run_through(prompt, probe, None)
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
            tokens = self._prompt + self._fed if self._cache is None else [token]
            states, self._cache = self._runner.run_through(tokens, self._view, self._cache)
            self._states.append(states[-1].clone())
        return self._states

    def at(self, path: tuple[int, ...]) -> Tensor:
        return self.along(path)[-1] if path else self.prompt_states[-1].clone()

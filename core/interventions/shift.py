"""The difference between two languages in the residual stream, and shifts along it."""

from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np
from msgspec.structs import replace

from thinkin.core.interventions.prompt_pairs import PromptPairs, prompt_pairs
from thinkin.core.probes.intervention import Intervention
from thinkin.core.results.run import Array
from thinkin.core.support.options import Option
from thinkin.core.support.progress import Report, in_batches
from thinkin.core.support.text import percent
from thinkin.data.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from thinkin.core.readout.probed import ProbedModel

MAX_STRENGTH = 1000
_AT_ONCE = 32


class Shift(Intervention, frozen=True, kw_only=True):
    """Adds a vector to the stream at one layer, at every position.

    Given two languages and no vector, it measures one on each model that it meets.
    """

    source: Annotated[
        str, Option("the language to leave", "LANG", flags=("--from",), label="From", example="ja")
    ] = ""
    target: Annotated[
        str,
        Option("the language to move toward", "LANG", flags=("--to",), label="To", example="zh"),
    ] = ""
    layer: Annotated[int | None, Option("where to add it", blank="two thirds of the way")] = None
    strength: Annotated[float, Option("its multiple", "X")] = 1.0
    dimensions: Annotated[int | None, Option("keep its K largest only", "K", blank="all")] = None
    pairs: Annotated[int, Option("words to measure on")] = 32
    seed: Annotated[int, Option("draws the words")] = 0
    words: Annotated[
        str | None, Option("a word list", "FILE", label="Word list", blank="built in")
    ] = None

    vector: tuple[float, ...] = ()
    concentration: tuple[float, ...] = ()
    """[k - 1]: the share of the whole direction's squared length in its k largest dimensions."""

    def __post_init__(self) -> None:
        if not abs(self.strength) <= MAX_STRENGTH:
            raise InputError(f"The strength must be between -{MAX_STRENGTH} and {MAX_STRENGTH}.")
        if self.dimensions is not None and self.dimensions < 1:
            raise InputError(f"The number of dimensions must be 1 or more, not {self.dimensions}.")
        if not (self.vector or (self.source and self.target)):
            raise InputError("A shift needs two languages, as in 'shift ja zh'.")

    def check(self) -> None:
        if not self.vector:
            self._prompts()

    def _prompts(self) -> PromptPairs:
        return prompt_pairs(self.source, self.target, self.words, self.pairs, self.seed)

    def prepare(self, model: "ProbedModel", report: Report) -> "Shift":
        if not self.vector:
            return self.along(measure_direction(model, self._prompts(), report))
        depth, width = len(model.runner.anatomy.blocks), model.runner.anatomy.width
        if len(self.vector) != width or self.layer not in range(depth + 1):
            raise InputError(
                f"The shift does not fit this model, which has layers 0 to {depth} and width "
                f"{width}. Measure the direction on this model."
            )
        return self

    def along(self, direction: "Direction") -> "Shift":
        layer = default_layer(len(direction.vectors) - 1) if self.layer is None else self.layer
        return direction.shift(layer, self.strength, self.dimensions)

    def apply(self, stream: "Tensor", layer: int, positions: "Tensor") -> "Tensor":
        return stream + stream.new_tensor(self.vector) if layer == self.layer else stream

    def largest_dimensions(self) -> dict[int, float]:
        """The concentration in 1, 4, 16, … of them."""
        counts = (4**power for power in range(10) if 4**power < len(self.concentration))
        return {count: self.concentration[count - 1] for count in counts}

    def remarks(self) -> list[str]:
        held = ", ".join(f"{k}: {percent(share)}" for k, share in self.largest_dimensions().items())
        sentence = f"The largest k dimensions hold this much of its squared length. {held}."
        return [sentence] if held else []


def default_layer(depth: int) -> int:
    return round(depth * 2 / 3)


class Direction(msgspec.Struct, eq=False):
    """The mean state where the answer is in `target`, less the mean where it is in `source`."""

    source: str
    target: str
    vectors: Array
    """[layer][width]"""

    def concentration(self, layer: int) -> Array:
        """[k - 1]: the share of the squared length that lies in the k largest dimensions."""
        totals: Array = np.sort(self._vector(layer) ** 2)[::-1].cumsum()
        totals /= totals[-1] or 1
        return totals

    def shift(self, layer: int, strength: float = 1.0, dimensions: int | None = None) -> Shift:
        """The layer's vector times `strength`, with all but its largest `dimensions` zeroed."""
        asked = Shift(
            source=self.source, target=self.target, strength=float(strength), dimensions=dimensions
        )
        vector = self._vector(layer)
        width = len(vector)
        kept = min(dimensions or width, width)
        vector[np.argsort(-np.abs(vector), kind="stable")[kept:]] = 0
        share = f"{kept} of" if kept < width else "all"
        return replace(
            asked,
            layer=int(layer),
            dimensions=None if dimensions is None else int(dimensions),
            vector=tuple((vector * strength).tolist()),
            description=f"{self.source}→{self.target}, layer {layer}, ×{strength:g}, "
            f"{share} {width} dimensions",
            concentration=tuple(self.concentration(layer).tolist()),
        )

    def _vector(self, layer: int) -> Array:
        if layer not in range(len(self.vectors)):
            raise InputError(
                f"This model has no layer {layer}. Choose one from 0 to {len(self.vectors) - 1}."
            )
        return np.array(self.vectors[int(layer)], np.float64)


def measure_direction(model: "ProbedModel", pairs: PromptPairs, report: Report) -> Direction:
    """Taken at each prompt's last position, where the answer is about to be written."""

    def mean_state(language: str) -> Array:
        prompts = tuple(prompt for prompt, _ in pairs.questions(pairs.measured, language))
        batches = in_batches(prompts, _AT_ONCE, f"Measuring {language}", report)
        sums = (model.last_states(some).sum(0, np.float64) for some in batches)
        return model.remembered(prompts, lambda: np.asarray(sum(sums) / len(prompts)))

    source, target = mean_state(pairs.source), mean_state(pairs.target)
    return Direction(pairs.source, pairs.target, (target - source).astype(np.float32))

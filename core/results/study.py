"""One task on one model: its items and their curves."""

import msgspec

from thinkin.core.results.run import Array, Run, check_shapes
from thinkin.core.results.words import WordScore


class Curve(msgspec.Struct, eq=False):
    """A mean by layer, with its 95% interval."""

    mean: Array
    low: Array
    high: Array

    @classmethod
    def exact(cls, values: Array) -> "Curve":
        return cls(values, values, values)

    def __getitem__(self, rows: slice) -> "Curve":
        return Curve(self.mean[rows], self.low[rows], self.high[rows])


class StudyItem(msgspec.Struct, kw_only=True, eq=False):
    row: int
    prompt: str
    token_ids: list[int]
    words: dict[str, WordScore]
    control: dict[str, WordScore] = {}
    """Another row's words after the same prompt."""
    entropy: Array
    correct: bool
    overlaps: list[tuple[str, str]] = []
    shared: list[str] = []
    """The languages whose word is also a word of another tracked language."""

    @property
    def is_shared(self) -> bool:
        """Whether some of its probability may belong to another language than it counts for."""
        return bool(self.shared or self.overlaps)


class StudyRun(Run, kw_only=True, eq=False):
    """One task on one model."""

    kind = "study"

    task: str
    source: str | None
    target: str
    word_list: str = ""
    shots: int = 0
    synonyms: bool = False
    scoring: str = "word"
    band: str = "gaussian"
    only_correct: bool = False
    """Whether the curves leave out the items that the model gets wrong."""
    items: list[StudyItem]
    dropped: int = 0
    """Items left out by first-token scoring."""
    left_out: int = 0
    """Rows of the built-in list that were passed over, since two languages share a word."""
    cached: int | msgspec.UnsetType = msgspec.UNSET
    """Items that came from the cache. It is not saved, so a resumed study's file is the same."""
    accuracy: float = 0.0
    curves: dict[str, Curve]
    control: dict[str, Curve] = {}
    entropy: Curve | None = None
    notes: list[str] = []

    def check(self) -> None:
        layers = len(self.layers)
        for curve in filter(None, (*self.curves.values(), *self.control.values(), self.entropy)):
            check_shapes((layers,), curve.mean, curve.low, curve.high)
        for item in self.items:
            if not self.curves.keys() <= item.words.keys():
                raise ValueError(f"row {item.row} lacks a tracked language")
            check_shapes((layers,), item.entropy)
            for word in (*item.words.values(), *item.control.values()):
                word.check(layers)

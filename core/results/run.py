"""What every kind of result records. Field names are the keys of the saved JSON."""

from typing import Any, ClassVar

import msgspec
import numpy as np
from msgspec.structs import replace

from thinkin.core.probes.probe import LOGIT, Probe

Array = np.ndarray


class Run(msgspec.Struct, kw_only=True, eq=False):
    """How a result was made. Each kind of result is a subclass."""

    kind: ClassVar[str] = ""
    """Its name in `RESULT_KINDS` and in a file."""

    model: str
    revision: str | None = None
    dtype: str = ""
    quantize: str | None = None
    device: str = ""
    seed: int | None = None
    versions: dict[str, str] = {}
    possibly_edited: bool = False
    """Whether a user held the network, so that it may differ from the model's files."""
    probe: Probe = Probe()
    lens: str = LOGIT
    """The lens's kind and name, such as `tuned (my-lens)`."""
    shift: Any = None
    """The probe's first shift, which has a documented key of its own."""
    layers: Array
    vocabulary: dict[int, str] = {}
    """The text of every token id in the result. A byte that is no whole character is `⟨E9⟩`."""

    def __post_init__(self) -> None:
        if isinstance(self.shift, dict) and not self.probe.interventions:  # saved before 0.4
            self.probe = replace(self.probe, interventions=({"kind": "shift"} | self.shift,))
        self.shift = next((each for each in self.probe.interventions if each.kind == "shift"), None)

    def check(self) -> None:
        """Raises ValueError if what a file holds does not hang together."""


def check_shapes(shape: tuple[int, ...], *arrays: Array) -> None:
    if any(array.shape != shape for array in arrays):
        raise ValueError("its arrays do not match its layers and tokens")


def origin_fields(run: Run, **changes: Any) -> dict[str, Any]:
    """The keywords with which a new result says that it was made as `run` was."""
    return {name: getattr(run, name) for name in Run.__struct_fields__} | changes

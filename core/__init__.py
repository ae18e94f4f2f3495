"""Models, the lens, word scoring, studies and results. Importing this does not import torch."""

from os import PathLike, fspath
from typing import TYPE_CHECKING

from thinkin.core.hub.spec import resolve_specs
from thinkin.core.results.documents import open_result, save_result
from thinkin.core.results.grid import Grid
from thinkin.core.results.study import StudyRun
from thinkin.core.results.words import Scores
from thinkin.core.support.progress import Report, ignore
from thinkin.data.errors import InputError, ThinkinError

if TYPE_CHECKING:
    from thinkin.core.api import Model

__all__ = [
    "Grid",
    "InputError",
    "Scores",
    "StudyRun",
    "ThinkinError",
    "load",
    "open_result",
    "save_result",
]


def load(
    model: str | PathLike[str],
    *,
    dtype: str | None = None,
    quantize: str | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
    report: Report = ignore,
) -> "Model":
    """Load a Hub id, `ID@REVISION`, a folder or an alias. Settings left out are chosen for you.

    `report=print` shows the progress of a download and of the load.
    """
    from thinkin.core.loading.loader import load_model

    (spec,) = resolve_specs(
        [fspath(model)],
        quantize=quantize,
        dtype=dtype and str(dtype).removeprefix("torch."),
        device=device and str(device),
        trust_remote_code=trust_remote_code,
    )
    return load_model(spec, report)

"""Models, the lens, word scoring, studies and results. Importing this does not import torch."""

from importlib import import_module
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from thinkin.core.plugins import INTERVENTIONS, LENSES, RESULT_KINDS
from thinkin.data.errors import InputError, ThinkinError

if TYPE_CHECKING:
    from thinkin.core.api import Model
    from thinkin.core.probes.intervention import Intervention
    from thinkin.core.readout.lens import Lens
    from thinkin.core.results.documents import open_result, save_result
    from thinkin.core.results.grid import Grid
    from thinkin.core.results.study import StudyRun
    from thinkin.core.results.words import Scores
    from thinkin.core.support.progress import Report

__all__ = [
    "INTERVENTIONS",
    "LENSES",
    "RESULT_KINDS",
    "Grid",
    "InputError",
    "Intervention",
    "Lens",
    "Scores",
    "StudyRun",
    "ThinkinError",
    "load",
    "open_result",
    "save_result",
]

_HOMES = {
    "Grid": "results.grid",
    "Intervention": "probes.intervention",
    "Lens": "readout.lens",
    "Scores": "results.words",
    "StudyRun": "results.study",
    "open_result": "results.documents",
    "save_result": "results.documents",
}


def __getattr__(name: str) -> Any:
    """Importing these with the package would have `--help` wait for NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def load(
    model: str | PathLike[str],
    *,
    dtype: str | None = None,
    quantize: str | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
    report: "Report" = lambda _: None,
) -> "Model":
    """Load a Hub id, `ID@REVISION`, a folder or an alias. Settings left out are chosen for you.

    `report=print` shows the progress of a download and of the load.
    """
    from thinkin.core.hub.spec import resolve_specs
    from thinkin.core.loading.loader import load_model

    (spec,) = resolve_specs(
        [fspath(model)],
        quantize=quantize,
        dtype=dtype and str(dtype).removeprefix("torch."),
        device=device and str(device),
        trust_remote_code=trust_remote_code,
    )
    return load_model(spec, report)

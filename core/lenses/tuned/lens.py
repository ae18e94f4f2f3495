"""Loads a tuned lens's translators, checks them against the model, and applies them."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch
from safetensors.torch import load_file
from torch import Tensor

from thinkin.core.hardware.memory import is_out_of_memory
from thinkin.core.lenses.tuned import files
from thinkin.core.lenses.tuned.download import find_folder
from thinkin.core.lenses.tuned.record import FitResult
from thinkin.core.model.anatomy import Head
from thinkin.core.model.runner import Runner
from thinkin.core.products.floating import linear
from thinkin.core.readout.lens import Lens, LensSource
from thinkin.core.results.run import Run
from thinkin.data.errors import InputError
from thinkin.data.files import read_bytes

Translator = tuple[Tensor, Tensor | None]
"""One layer's weight and bias. The last layer has none."""


def head_sample(head: Head) -> list[float]:
    rows = torch.linspace(0, len(head.weight) - 1, 32).long()
    return head.weight[rows, 0].float().tolist()


def translate(states: Tensor, translators: Sequence[Translator]) -> Tensor:
    """Layer l of [position][layer][width] is read as state + weight · state + bias."""
    translated = states.clone()
    for layer, (weight, bias) in enumerate(translators):
        translated[:, layer] += linear(states[:, layer].contiguous(), weight, bias)
    return translated


class TunedLens(Lens):
    is_stored = True
    reads_sublayers = False
    find = staticmethod(find_folder)

    def __init__(self, source: LensSource, runner: Runner, origin: Run) -> None:
        super().__init__(source, runner, origin)
        assert source.path
        self._translators = self._load(source.name, source.path)

    def translate(self, states: Tensor) -> Tensor:
        return translate(states, self._translators)

    def _load(self, name: str, folder: Path) -> list[Translator]:
        head, width = self.runner.anatomy.head, self.runner.anatomy.width
        config = files.read_lens_config(folder)
        files.check_config(config, name, self.origin, width)
        self._check_record(name, folder / files.RECORD)
        path = files.params_file(folder) or folder / files.PARAMS[0]
        tensors = _read_tensors(path)
        layers = range(config.num_hidden_layers)
        shapes: dict[str, tuple[int, ...]] = {f"{layer}.weight": (width, width) for layer in layers}
        shapes |= {f"{layer}.bias": (width,) for layer in layers if config.bias}
        for key in sorted(shapes.keys() | tensors.keys(), key=str):
            tensor = tensors.get(key)
            fits = isinstance(tensor, Tensor) and tensor.shape == shapes.get(key)
            if not (fits and tensors[key].is_floating_point()):
                raise InputError(
                    f"{path} does not match its {files.CONFIG}: {key} is missing, surplus or "
                    "of the wrong shape or type. Fetch or train the lens again."
                )
            tensors[key] = tensors[key].detach().to(head.weight.device, head.state_dtype, copy=True)
            if not tensors[key].isfinite().all():
                raise InputError(
                    f"{path} has values in {key} that are not finite in {self.origin.dtype}. "
                    "Fetch or train the lens again."
                )
        return [(tensors[f"{layer}.weight"], tensors.get(f"{layer}.bias")) for layer in layers]

    def _check_record(self, name: str, path: Path) -> None:
        if not path.exists():
            return
        try:
            theirs = torch.tensor(msgspec.json.decode(read_bytes(path), type=FitResult).head_sample)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"{path} is damaged. Delete it: the lens works without.") from error
        ours = torch.tensor(head_sample(self.runner.anatomy.head))
        # Loose enough for the same weights in another precision.
        if theirs.shape != ours.shape or (theirs - ours).norm() > 0.01 * ours.norm():
            raise InputError(
                f"The lens {name} was trained on other weights than {self.origin.model} has. "
                f"Train it again with `thinkin fit`, or delete {path} to use it regardless."
            )


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise InputError(
            f"{path} is damaged, or holds more than tensors and is unsafe to load. "
            "Fetch or train the lens again."
        ) from error

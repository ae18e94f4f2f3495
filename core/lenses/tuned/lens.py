"""Loads a tuned lens's translators, checks them against the model, and applies them."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from safetensors.torch import load_file
from torch import Tensor

from thinkin.core.hardware.memory import is_out_of_memory
from thinkin.core.lenses.tuned import files
from thinkin.core.lenses.tuned.download import find_lens
from thinkin.core.lenses.tuned.record import FitResult
from thinkin.core.model.anatomy import Anatomy, Head
from thinkin.core.products.floating import linear
from thinkin.core.results.run import Run
from thinkin.data.errors import InputError
from thinkin.data.files import read_bytes


@dataclass(frozen=True, eq=False)
class TunedLens:
    """Layer l is read as state + weights[l] · state + biases[l]. The last has no translator."""

    weights: list[Tensor]
    biases: list[Tensor | None]

    def translate(self, states: Tensor) -> Tensor:
        """`states` is [position][layer][width]."""
        translated = states.clone()
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            translated[:, layer] += linear(states[:, layer].contiguous(), weight, bias)
        return translated


def head_sample(head: Head) -> list[float]:
    rows = torch.linspace(0, len(head.weight) - 1, 32).long()
    return head.weight[rows, 0].float().tolist()


class TunedLenses:
    """Keeps the last lens that was asked for, for as long as its files stay as they are."""

    def __init__(self, anatomy: Anatomy, origin: Run) -> None:
        self._anatomy, self._origin = anatomy, origin
        self._lens: TunedLens | None = None
        self.stamp = ""
        """Changes with the kept lens's files."""

    def get(self, name: str) -> TunedLens:
        folder = find_lens(name)
        found = [path for n in (files.CONFIG, *files.PARAMS) if (path := folder / n).exists()]
        stamp = repr(
            [(p.resolve(), (s := p.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for p in found]
        )
        if self._lens is None or stamp != self.stamp:
            self._lens = None  # frees its memory first
            self._lens, self.stamp = self._load(name, folder), stamp
        return self._lens

    def _load(self, name: str, folder: Path) -> TunedLens:
        head, width = self._anatomy.head, self._anatomy.width
        config = files.read_config(folder)
        files.check_config(config, name, self._origin, width)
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
                    f"{path} has values in {key} that are not finite in {self._origin.dtype}. "
                    "Fetch or train the lens again."
                )
        return TunedLens(
            [tensors[f"{layer}.weight"] for layer in layers],
            [tensors.get(f"{layer}.bias") for layer in layers],
        )

    def _check_record(self, name: str, path: Path) -> None:
        if not path.exists():
            return
        try:
            theirs = torch.tensor(msgspec.json.decode(read_bytes(path), type=FitResult).head_sample)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"{path} is damaged. Delete it: the lens works without.") from error
        ours = torch.tensor(head_sample(self._anatomy.head))
        # Loose enough for the same weights in another precision.
        if theirs.shape != ours.shape or (theirs - ours).norm() > 0.01 * ours.norm():
            raise InputError(
                f"The lens {name} was trained on other weights than {self._origin.model} has. "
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

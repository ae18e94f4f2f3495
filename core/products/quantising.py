"""Has transformers quantise a checkpoint to bitsandbytes' codes, without its detours.

Left alone it casts each weight, moves it to the GPU, back and there again, and on a CPU quantises
it through six full-size temporaries. That is nine tenths of a 13B model's load.
"""

import logging
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor

from thinkin.core.products.int8_prepacked import empty_codes
from thinkin.core.products.paging import read_once
from thinkin.core.support.swapping import swapped
from thinkin.data.errors import InputError

_CACHED_WEIGHTS = 1 << 20


def import_bitsandbytes() -> Any:
    """Import it without `kernels`, through which it would fetch and run code from the Hub."""
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)  # it would complain
    with swapped(sys.modules, "kernels", None):
        import bitsandbytes
    return bitsandbytes


def quantise_rows(weight: Tensor) -> tuple[Tensor, Tensor]:
    """bitsandbytes' int8 codes and each row's largest magnitude, to the last bit."""
    if not weight.is_cpu:
        half = weight.to(torch.float16).contiguous()
        codes, peaks, _ = import_bitsandbytes().functional.int8_vectorwise_quant(half)
        return codes, peaks
    codes, peaks = empty_codes(weight.shape), torch.empty(len(weight), dtype=torch.float32)
    rows = max(_CACHED_WEIGHTS // weight.shape[1], 1)
    buffer = torch.empty(min(rows, len(weight)), weight.shape[1], dtype=torch.float32)
    for some, their_codes, their_peaks in zip(
        weight.split(rows), codes.split(rows), peaks.split(rows), strict=True
    ):
        values = buffer[: len(some)].copy_(some.to(torch.float16))
        torch.maximum(values.amax(1), values.amin(1).neg_(), out=their_peaks)
        their_codes.copy_(values.mul_(127.0 / their_peaks[:, None]).round_())
    return codes, peaks


class _Conversion:
    """What transformers runs on each weight that is to be quantised."""

    def __init__(self, stock: Any, offloaded: tuple[str, ...], keep_cached: bool) -> None:
        self._stock, self._offloaded, self._keep_cached = stock, offloaded, keep_cached

    def convert(self, weights: dict[str, Any], *, model: Any, **others: Any) -> dict[str, Any]:
        converted = {}
        for name, given in weights.items():
            weight = given[0] if isinstance(given, list) else given
            layer = model.get_submodule(name.rpartition(".")[0])
            transposed = layer.source_cls.__name__ == "Conv1D"
            if weight.shape != (layer.out_features, layer.in_features)[:: -1 if transposed else 1]:
                continue  # transformers checks no quantised weight's shape, but misses this one
            if type(layer).__name__ == "Linear8bitLt":
                with read_once(weight, self._keep_cached):
                    codes, peaks = quantise_rows(weight.T if transposed else weight)
                codes = codes.cpu() if name.startswith(self._offloaded) else codes
                converted[name] = type(layer.weight)(codes, False, CB=codes, SCB=peaks)
            else:
                converted |= self._stock.convert({name: [weight]}, model=model, **others)
                if name.startswith(self._offloaded):
                    converted[name].data = converted[name].data.cpu()
        return converted


@contextmanager
def quantising(
    bits: str, dtype: torch.dtype, offloaded: Collection[str], keep_cached: bool
) -> Iterator[Any]:
    """The `quantization_config` for a `from_pretrained` within the block.

    The codes of the `offloaded` modules stay in host memory, and all else goes to its device.
    Without `keep_cached`, the files do not stay in the system's page cache.
    """
    import_bitsandbytes()
    from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING

    method, prefixes = f"bitsandbytes_{bits}", tuple(f"{name}." for name in offloaded)
    stock: Any = AUTO_QUANTIZER_MAPPING[method]

    class Quantizer(stock):  # type: ignore[misc]
        def get_quantize_ops(self) -> _Conversion:
            return _Conversion(super().get_quantize_ops(), prefixes, keep_cached)

        def param_element_size(self, model: Any, name: str, weight: Tensor) -> Any:
            """By this transformers reserves the GPU's memory in advance."""
            away = name.startswith(prefixes)
            return 0 if away else super().param_element_size(model, name, weight)

        def preprocess_model(self, model: Any, **settings: Any) -> None:
            super().preprocess_model(model, **settings)
            self._shapes = {name: weight.shape for name, weight in model.named_parameters()}
            if bits == "8bit":
                _leave_uncast(model)

        def postprocess_model(self, model: Any, **settings: Any) -> Any:
            vars(model).pop("_get_dtype_plan", None)
            _check_unquantised(model, self._shapes)
            return super().postprocess_model(model, **settings)

    with swapped(AUTO_QUANTIZER_MAPPING, method, Quantizer):
        yield transformers.BitsAndBytesConfig(
            load_in_8bit=bits == "8bit",
            load_in_4bit=bits == "4bit",
            bnb_4bit_quant_type="nf4",
            bnb_4bit_compute_dtype=dtype,
        )


def _check_unquantised(model: Any, shapes: dict[str, torch.Size]) -> None:
    """transformers 5.17 checks no weight's shape while it quantises."""
    for name, weight in model.named_parameters():
        if type(weight) is torch.nn.Parameter and weight.shape != shapes.get(name, weight.shape):
            raise InputError(f"A weight has the wrong shape: {name}. Use a complete checkpoint.")


def _leave_uncast(model: Any) -> None:
    """The 8-bit layers' weights then arrive as they are stored, straight from the file's pages."""
    plan = model._get_dtype_plan
    layers = (name for name, m in model.named_modules() if type(m).__name__ == "Linear8bitLt")
    uncast = {f"{name}.weight": None for name in layers}
    model._get_dtype_plan = lambda dtype: plan(dtype) | uncast

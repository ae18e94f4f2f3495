"""Loads a checkpoint onto the right devices, and explains what goes wrong."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from msgspec.structs import replace
from transformers.utils import logging as transformers_logging

from thinkin.core.hub import Checkpoint, Download, how_to_refetch, obtain, stored_dtype
from thinkin.core.model.anatomy import UnsupportedModel
from thinkin.core.model.devices import (
    OutOfMemory,
    Placement,
    is_out_of_memory,
    memory_limits,
    place,
    require_room,
)
from thinkin.core.model.kernels import import_bitsandbytes
from thinkin.core.model.model import Model
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.progress import Progress, Report, ignore, silent_bar
from thinkin.core.spec import ModelSpec
from thinkin.data.errors import InputError, ThinkinError


def load_model(
    spec: ModelSpec,
    report: Report = ignore,
    confirm: Callable[[Download], None] = lambda _: None,
    make_room: Callable[[], bool] = lambda: False,
) -> Model:
    """`make_room` unloads one other model, and returns False when there is none left."""
    place(spec, 0, when_empty=True)  # a wrong device is refused before a long download

    def vet(config: dict[str, Any], parameters: float) -> None:
        _check_config(spec, config)
        require_room(spec, place(spec, parameters, when_empty=True))

    checkpoint = obtain(spec.name, report, confirm, with_code=spec.trust_remote_code, vet=vet)
    report(Progress("Loading"))
    config = checkpoint.config()
    size = checkpoint.parameters(), stored_dtype(config)
    vet(config, size[0])
    # A checkpoint that is quantised already stays as it is.
    stored_method = (config.get("quantization_config") or {}).get("quant_method")
    if stored_method:
        spec = replace(spec, quantize=None)
    ideal = place(spec, *size, when_empty=True)
    # Taking turns beats offloading, which is many times slower, and beats losing precision.
    while not (placement := place(spec, *size)).matches(ideal) and make_room():
        gc.collect()
    require_room(spec, placement)

    with _explained(spec, checkpoint), _quiet(report):
        tokenizer = Tokenizer(checkpoint.folder, trust_remote_code=spec.trust_remote_code)
        network = _load_network(spec, checkpoint, placement)
        report(Progress("Checking the lens against the model's output"))
        return Model(
            network,
            tokenizer,
            spec.name,
            revision=checkpoint.revision,
            quantize=spec.quantize or stored_method,
            fingerprint=checkpoint.fingerprint(),
        )


def _check_config(spec: ModelSpec, config: dict[str, Any]) -> None:
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    kind = config.get("model_type")
    own_code = "AutoModelForCausalLM" in (config.get("auto_map") or ())
    if kind and not own_code and kind not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"{spec.name} has the type {kind!r}, which transformers {transformers.__version__} "
            "does not know. Upgrade transformers."
        )
    if config.get("is_encoder_decoder") or not (
        own_code or kind in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    ):
        raise UnsupportedModel(f"transformers has no causal language model of the type {kind!r}")
    if kind not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not spec.trust_remote_code:
        raise InputError(
            f"{spec.name} needs to run its own code. If you trust it, pass --trust-remote-code."
        )


def quantization_config(quantize: str, dtype: torch.dtype) -> Any:
    import_bitsandbytes()
    return transformers.BitsAndBytesConfig(
        load_in_8bit=quantize == "8bit",
        load_in_4bit=quantize == "4bit",
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype,
    )


def _load_network(spec: ModelSpec, checkpoint: Checkpoint, placement: Placement) -> Any:
    dtype = getattr(torch, placement.dtype)
    settings: dict[str, Any] = {"device_map": {"": placement.devices[0]}}
    if len(placement.devices) > 1:
        settings = {"device_map": "auto", "max_memory": memory_limits(placement)}
    if spec.quantize:
        settings["quantization_config"] = quantization_config(spec.quantize, dtype)
    factory: Any = transformers.AutoModelForCausalLM
    network, info = factory.from_pretrained(
        checkpoint.folder,
        dtype=dtype,
        trust_remote_code=spec.trust_remote_code,
        # A config can name kernels, which would be fetched from the Hub and run.
        attn_implementation=None,
        experts_implementation=None,
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # so that they are reported here
        **settings,
    )
    if absent := sorted({*info["missing_keys"], *(key for key, *_ in info["mismatched_keys"])}):
        raise InputError(
            f"{spec.name} lacks {len(absent)} of a causal language model's weights, or has them "
            f"in the wrong shape, first {absent[0]}. Use a complete checkpoint."
        )
    if spec.quantize and all(weight.is_floating_point() for weight in network.parameters()):
        raise InputError(
            f"bitsandbytes finds no layer in {spec.name} that it can quantise. "
            "Load it with --quantize none."
        )
    return network


@contextmanager
def _quiet(report: Report) -> Iterator[None]:
    """Turns the libraries' progress bars into reports, and holds back their chatter."""
    bar = silent_bar(lambda done, total: report(Progress("Loading weights", done, total)))
    previous = transformers_logging.set_tqdm_hook(lambda _, args, kwargs: bar(*args, **kwargs))
    loggers = {log: log.level for log in map(logging.getLogger, ("transformers", "bitsandbytes"))}
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        transformers_logging.set_tqdm_hook(previous)
        for logger, level in loggers.items():
            logger.setLevel(level)


@contextmanager
def _explained(spec: ModelSpec, checkpoint: Checkpoint) -> Iterator[None]:
    try:
        yield
    except ThinkinError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise OutOfMemory(f"{spec.name} ran out of memory while loading.") from error
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        remedy = f"If its files are damaged or cut short, {how_to_refetch(checkpoint.folder)}."
        if isinstance(error, ImportError):
            remedy = "Install the package that it needs, or choose another model."
        elif spec.quantize:
            remedy = f"Some families cannot be quantised, so try --quantize none. {remedy}"
        raise ThinkinError(f"Cannot load {spec.name}: {cause.rstrip('.')}. {remedy}") from error

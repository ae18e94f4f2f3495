"""Loads a checkpoint onto the right devices, and explains what goes wrong."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace as changed
from functools import partial
from typing import Any

import torch
import transformers
from msgspec.structs import replace
from transformers import core_model_loading
from transformers.integrations import hub_kernels
from transformers.utils import logging as transformers_logging

from thinkin.core.api import Model
from thinkin.core.hardware import driver
from thinkin.core.hardware.memory import OutOfMemory, is_out_of_memory, memory_of, release_unused
from thinkin.core.hardware.parts import Part, parts_of
from thinkin.core.hardware.placement import Placement, place, require_room, require_usable_gpu
from thinkin.core.hub.downloads import Download, obtain
from thinkin.core.hub.files import ModelFiles, how_to_refetch, stored_dtype
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.model.anatomy import UnsupportedModel
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.products.quantising import import_bitsandbytes, quantising
from thinkin.core.support.progress import Progress, Report, ignore, silent_bar
from thinkin.core.support.swapping import swapped
from thinkin.data.errors import InputError, ThinkinError

# A config can name kernels, which would be fetched from the Hub and run.
_OWN_KERNELS = {"attn_implementation": None, "experts_implementation": None}
_READINGS = 3
"""How often files are read that change meanwhile, as when a trainer saves."""


def load_model(
    spec: ModelSpec,
    report: Report = ignore,
    confirm: Callable[[Download], None] = lambda _: None,
    make_room: Callable[[], bool] = lambda: False,
    free_host: Callable[[], bool] = lambda: False,
) -> Model:
    """`make_room` takes one other model off its device, and `free_host` drops one that waits in
    host memory. Each returns False when there is none left."""
    place(spec, 0, when_empty=True)  # a wrong device is refused before a long download

    def vet(config: dict[str, Any], parameters: float) -> None:
        _check_config(spec, config)
        require_usable_gpu(spec, parameters)
        require_room(spec, place(spec, parameters, when_empty=True))

    files = obtain(spec.name, report, confirm, with_code=spec.trust_remote_code, vet=vet)
    report(Progress("Loading"))
    if _stored_method(files):  # a checkpoint that is quantised already stays as it is
        spec = replace(spec, quantize=None)
    vet(files.config(), files.parameters())

    with _quiet(report), _without_hub_code(spec):
        with _explained(spec, files):
            plan = _planner(spec, files)
        ideal = plan(when_empty=True)
        require_room(spec, ideal)
        while True:
            # Taking turns beats offloading, which is many times slower, and beats losing precision.
            while not (placement := plan()).matches(ideal) and make_room():
                release_unused()
            precise = ideal.dtype, "float32"
            while not (placement.fits and placement.dtype in precise) and free_host():
                placement = plan()
            require_room(spec, placement)
            try:
                with _explained(spec, files):
                    return _load(spec, files, placement, report)
            except OutOfMemory:
                if not (make_room() or ("cpu" in placement.devices and free_host())):
                    raise
            release_unused()  # only now has the error let go of what was half loaded


def _stored_method(files: ModelFiles) -> str | None:
    method: str | None = (files.config().get("quantization_config") or {}).get("quant_method")
    return method


def _planner(spec: ModelSpec, files: ModelFiles) -> Callable[..., Placement]:
    """`place`, for the parts that this model really has."""
    parameters, stored = files.parameters(), stored_dtype(files.config())
    trust = {"trust_remote_code": spec.trust_remote_code}
    config = transformers.AutoConfig.from_pretrained(files.folder, **trust, **_OWN_KERNELS)
    with torch.device("meta"):
        factory: Any = transformers.AutoModelForCausalLM
        parts = parts_of(factory.from_config(config, **trust, **_OWN_KERNELS))
    if method := _stored_method(files):
        parts = _shrunk(parts, parameters)
    offloads = method != "bitsandbytes"
    return partial(place, spec, parameters, stored, parts=parts, can_offload=offloads)


def _shrunk(parts: list[Part], parameters: float) -> list[Part]:
    """The blocks of a quantised checkpoint take what the rest leaves of its size."""
    blocks = sum(part.kept + part.quantisable for part in parts if part.is_block)
    rest = sum(part.kept + part.quantisable for part in parts if not part.is_block)
    factor = max(parameters - rest, parameters / 2) / max(blocks, 1)
    return [
        changed(p, kept=p.kept * factor, quantisable=p.quantisable * factor) if p.is_block else p
        for p in parts
    ]


def _read(spec: ModelSpec, files: ModelFiles, placement: Placement) -> tuple[Any, Tokenizer, str]:
    """The network and the tokenizer, and the fingerprint of the files that they came from."""
    for _ in range(_READINGS):
        fingerprint = files.fingerprint()
        tokenizer = Tokenizer(files.folder, trust_remote_code=spec.trust_remote_code)
        network = _load_network(spec, files, placement)
        if files.fingerprint() == fingerprint:
            return network, tokenizer, fingerprint
        del network  # it may be part old and part new
        release_unused()
    raise ThinkinError(f"{spec.name} is being written to. Load it when that has finished.")


def _load(spec: ModelSpec, files: ModelFiles, placement: Placement, report: Report) -> Model:
    network, tokenizer, fingerprint = _read(spec, files, placement)
    report(Progress("Checking the lens against the model's output"))
    return Model(
        network,
        tokenizer,
        spec.name,
        revision=files.revision,
        quantize=spec.quantize or _stored_method(files),
        fingerprint=fingerprint,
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


def _load_network(spec: ModelSpec, files: ModelFiles, placement: Placement) -> Any:
    dtype, device_map = getattr(torch, placement.dtype), placement.device_map
    settings: dict[str, Any] = dict(_OWN_KERNELS)
    with ExitStack() as stack:
        if _stored_method(files) == "bitsandbytes":
            import_bitsandbytes()
        if spec.quantize:
            offloaded = []
            if placement.devices[1:] == ("cpu",):
                offloaded = [name for name, device in device_map.items() if device == "cpu"]
                device_map = {"": placement.devices[0]}
            # Files that the cache cannot hold whole would only push everything else out of it.
            spare = memory_of("cpu").free - (placement.needed if "cpu" in placement.devices else 0)
            cached = sum(path.stat().st_size for path in files.weight_files()) < spare
            config = stack.enter_context(quantising(spec.quantize, dtype, offloaded, cached))
            settings["quantization_config"] = config
        copying = partial(_copy_of, spec.quantize == "8bit")
        stack.enter_context(swapped(vars(core_model_loading), "_materialize_copy", copying))
        stack.enter_context(_with_conversion_errors())
        factory: Any = transformers.AutoModelForCausalLM
        network, info = factory.from_pretrained(
            files.folder,
            dtype=dtype,
            device_map={name: _as_accelerate_names(d) for name, d in device_map.items()},
            trust_remote_code=spec.trust_remote_code,
            use_kernels=False,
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


def _copy_of(quantising: bool, stored: Any, device: Any = None, dtype: Any = None) -> Any:
    """transformers would leave a weight mapped from its file, to change when the file does.

    One that is about to be quantised comes with no dtype, and is read straight from the file.
    """
    return stored[...].to(device, dtype, copy=not (quantising and dtype is None))


def _as_accelerate_names(device: str) -> int | str:
    return torch.device(device).index if device.startswith("cuda") else device


@contextmanager
def _without_hub_code(spec: ModelSpec) -> Iterator[None]:
    """Some families and quantised formats fetch kernels by themselves, and run them."""
    with ExitStack() as stack:
        if not spec.trust_remote_code:
            stack.enter_context(swapped(os.environ, "USE_HUB_KERNELS", "0"))
            if getattr(hub_kernels, "_kernels_enabled", None) is True:  # read at import, in 5.17
                stack.enter_context(swapped(vars(hub_kernels), "_kernels_enabled", False))
        yield


@contextmanager
def _with_conversion_errors() -> Iterator[None]:
    """transformers logs what went wrong with a weight, and raises an error that does not say."""
    logger, reports = logging.getLogger("transformers.modeling_utils"), []

    def keep(record: logging.LogRecord) -> bool:
        reports.append(record.getMessage())
        return False

    level = logger.level
    logger.setLevel(logging.WARNING)
    logger.addFilter(keep)
    try:
        yield
    except RuntimeError as error:
        causes = re.findall(
            r"^[\w.]*(?:Error|Exception)\b: .*|^MemoryError", "\n".join(reports), re.M
        )
        if "conversion of the weights" in str(error) and causes:
            raise RuntimeError(causes[0]) from error
        raise
    finally:
        logger.removeFilter(keep)
        logger.setLevel(level)


@contextmanager
def _quiet(report: Report) -> Iterator[None]:
    """Turns the libraries' progress bars into reports, and holds back their chatter."""
    bar = silent_bar(lambda done, total: report(Progress("Loading weights", done, total)))
    previous = transformers_logging.set_tqdm_hook(lambda _, args, kwargs: bar(*args, **kwargs))
    names = "transformers", "bitsandbytes", "accelerate"
    loggers = {log: log.level for log in map(logging.getLogger, names)}
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        transformers_logging.set_tqdm_hook(previous)
        for logger, level in loggers.items():
            logger.setLevel(level)


@contextmanager
def _explained(spec: ModelSpec, files: ModelFiles) -> Iterator[None]:
    try:
        yield
    except ThinkinError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            cause = f"{spec.name} ran out of memory while loading."
            raise OutOfMemory(cause, spec.quantize) from error
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        remedy = f"If its files are damaged or cut short, {how_to_refetch(files.folder)}."
        if "cuda" in cause.lower() and (found := driver.mismatch()):
            remedy = ". ".join(found)
        elif "USE_HUB_KERNELS" in str(error):
            remedy = "It needs code from the Hub. If you trust that, pass --trust-remote-code."
        elif isinstance(error, ImportError):
            remedy = "Install the package that it needs, or choose another model."
        elif spec.quantize:
            remedy = f"Some families cannot be quantised, so try --quantize none. {remedy}"
        raise ThinkinError(f"Cannot load {spec.name}: {cause.rstrip('.')}. {remedy}") from error

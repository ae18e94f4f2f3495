"""Finds out how large models are, whether they are downloaded and whether they fit."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants

from thinkin.core.api import Model
from thinkin.core.hardware.memory import memory_of
from thinkin.core.hardware.placement import accelerators, place
from thinkin.core.hub.downloads import plan_download
from thinkin.core.hub.files import find_local
from thinkin.core.hub.spec import ModelInfo, ModelSpec
from thinkin.core.support.errors import describe
from thinkin.data.errors import ThinkinError
from thinkin.data.presets import KNOWN_MODELS


def describe_loaded(model: Model) -> str:
    """Such as `8bit · cuda:0 13.4/80 GB`."""
    memory = memory_of(str(model.runner.device).replace("mps:0", "mps"))
    used = f"{(memory.total - memory.free) / 1e9:.1f}/{memory.total / 1e9:.0f} GB"
    return f"{model.origin.quantize or model.origin.dtype} · {model.origin.device} {used}"


def slow_placement(spec: ModelSpec, model: Model) -> str | None:
    """What to tell a user who has a GPU, and a model that did not get all of it unasked."""
    if spec.device == "cpu" or not accelerators():
        return None
    if model.origin.device == "cpu":
        return f"{spec.name} runs on the CPU, since the GPU has too little free memory."
    if "offloaded" in model.origin.device:
        return f"{spec.name} does not fit the GPU. Part of it is in host memory, which is slower."
    return None


def info_of(spec: ModelSpec, *, ask_hub: bool) -> ModelInfo:
    known = KNOWN_MODELS.get(spec.name)
    parameters = known.parameters if known else None
    size = 2 * parameters if parameters else None
    downloaded, problem = False, ""
    try:
        if local := find_local(spec.name):
            downloaded, parameters, size = True, local.parameters(), 0
        elif ask_hub:
            plan = plan_download(spec.name)
            parameters, size = plan.parameters, plan.size
    except (ThinkinError, OSError) as error:
        problem = describe(error)
    if parameters is None:
        return ModelInfo(spec.name, problem=problem)
    placement = place(spec, parameters, when_empty=True)
    slow = "cpu" in placement.devices and spec.device != "cpu" and bool(accelerators())
    return ModelInfo(
        spec.name, parameters, downloaded, size, placement.needed, placement.fits, slow, problem
    )


def cached_models() -> Iterator[str]:
    """The causal language models that are whole in the Hub's cache."""
    for folder in sorted(Path(constants.HF_HUB_CACHE).glob("models--*")):
        name = folder.name.removeprefix("models--").replace("--", "/")
        with suppress(ThinkinError, OSError):
            local = find_local(name)
            kinds = (local.config().get("architectures") or []) if local else []
            if any(kind.endswith(("ForCausalLM", "LMHeadModel")) for kind in kinds):
                yield name


def list_models(specs: Sequence[ModelSpec], quantize: str | None = None) -> Iterator[ModelInfo]:
    """What this machine knows comes at once, and what the Hub adds comes after it."""
    named = {spec.name for spec in specs}
    cached = [ModelSpec(name, quantize) for name in cached_models() if name not in named]
    absent = []
    for spec in (*specs, *cached):
        yield (info := info_of(spec, ask_hub=False))
        if not (info.downloaded or info.problem):
            absent.append(spec)
    with ThreadPoolExecutor(4) as pool:
        for asked in as_completed([pool.submit(info_of, spec, ask_hub=True) for spec in absent]):
            yield asked.result()

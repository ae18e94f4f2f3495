"""Checks this machine: its devices, bitsandbytes, the Hub, and which presets fit."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub as hub
import torch

from thinkin.core.hardware.driver import mismatch
from thinkin.core.hardware.memory import host_is_limited, memory_of
from thinkin.core.hardware.placement import accelerators
from thinkin.core.hub.calls import ask
from thinkin.core.hub.spec import resolve_specs
from thinkin.core.loading.inventory import info_of
from thinkin.core.products.quantising import import_bitsandbytes
from thinkin.core.products.routing import install_products
from thinkin.core.support.diagnosis import Diagnosis
from thinkin.core.support.errors import describe
from thinkin.core.support.text import format_bytes
from thinkin.data.config import Config


def check_devices() -> Iterator[Diagnosis]:
    for device in (*accelerators(), "cpu"):
        memory = memory_of(device)
        name = f" ({torch.cuda.get_device_name(device)})" if device.startswith("cuda") else ""
        text = f"{device}{name}: {format_bytes(memory.free)} free of {format_bytes(memory.total)}"
        if device == "cpu" and host_is_limited():
            text += ", the limit of this job or container"
        crowded = memory.free < memory.total / 5
        yield Diagnosis(
            "Devices", text, "Stop what is using it, or pick another --device." if crowded else ""
        )
    if found := mismatch():
        yield Diagnosis("Devices", *found)
    elif not accelerators():
        cause = "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        cause = cause if torch.version.cuda else "If there is one, install a CUDA build of torch"
        remedy = f'Small models run on the CPU. {cause}; or use --via "ssh HOST".'
        yield Diagnosis("Devices", "No GPU is visible", remedy)


def check_bitsandbytes() -> Iterator[Diagnosis]:
    """Really quantises a layer, on the device that a model would get."""
    device = (*accelerators(), "cpu")[0]
    for bits, kind in ("8-bit", "Linear8bitLt"), ("4-bit", "Linear4bit"):
        try:
            settings = {"has_fp16_weights": False} if bits == "8-bit" else {"quant_type": "nf4"}
            plain = torch.nn.Linear(128, 128).requires_grad_(False)
            layer = getattr(import_bitsandbytes().nn, kind)(128, 128, **settings)
            layer.load_state_dict(plain.state_dict())
            install_products(layer.to(device).requires_grad_(False))
            x = torch.randn(4, 128)
            error = float((layer(x.to(device)).cpu() - plain(x)).norm() / plain(x).norm())
            problem = "" if error < 0.2 else f"its product is off by {error:.0%}"
        except Exception as failure:  # a broken native library can raise anything
            problem = describe(failure)
        yield Diagnosis(
            "bitsandbytes",
            f"{bits} fails on {device}: {problem}" if problem else f"{bits} works on {device}",
            "Run `python -m bitsandbytes` for the cause, or use --quantize none."
            if problem
            else "",
        )


def check_login() -> Iterator[Diagnosis]:
    login = "Only gated models, such as Llama 2, need it: run `hf auth login`."
    if hub.get_token() is None:
        yield Diagnosis("Hub", "Not logged in", login)
        return
    try:
        yield Diagnosis("Hub", f"Logged in as {ask(hub.whoami)['name']}")
    except Exception as error:  # only its type is shown: its text can hold the token
        text = f"The saved login could not be confirmed ({type(error).__name__})"
        yield Diagnosis("Hub", text, f"Check the network. {login}")


def check_presets(config: Config) -> Iterator[Diagnosis]:
    specs = [(name, spec) for name in config.presets for spec in resolve_specs(preset=name)]
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda pair: info_of(pair[1], ask_hub=True), specs)
        for (preset, spec), info in zip(specs, found, strict=True):
            parts, remedies = [], [info.problem]
            if info.needed:
                verdict = "fits" if info.fits else "does not fit"
                if info.fits and info.slow:
                    verdict += ", but only with the CPU's memory"
                parts.append(f"needs {format_bytes(info.needed)} and {verdict}")
            if info.fits is False or info.slow:
                smaller = "4bit" if spec.quantize else "8bit"
                remedies.append(f"Try --quantize {smaller}, or --preset small.")
            if info.downloaded or info.download_size:
                size = format_bytes(info.download_size or 0)
                parts.append("downloaded" if info.downloaded else f"{size} to download")
            section = f"Preset {preset}" + (f" ({spec.quantize})" if spec.quantize else "")
            yield Diagnosis(section, f"{spec.name}: {'; '.join(parts)}", " ".join(remedies).strip())

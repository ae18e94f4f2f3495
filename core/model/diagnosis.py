"""Checks this machine: its devices, bitsandbytes, the Hub, and which presets fit."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub as hub
import torch

from thinkin.core.errors import describe
from thinkin.core.finding import Finding
from thinkin.core.hubcalls import ask
from thinkin.core.model.devices import accelerators
from thinkin.core.model.driver import mismatch
from thinkin.core.model.memory import host_is_limited, memory_of
from thinkin.core.model.products import install_products
from thinkin.core.model.quantising import import_bitsandbytes
from thinkin.core.model.survey import facts_of
from thinkin.core.spec import resolve_specs
from thinkin.core.text import format_bytes
from thinkin.data.config import Config


def check_devices() -> Iterator[Finding]:
    for device in (*accelerators(), "cpu"):
        memory = memory_of(device)
        name = f" ({torch.cuda.get_device_name(device)})" if device.startswith("cuda") else ""
        text = f"{device}{name}: {format_bytes(memory.free)} free of {format_bytes(memory.total)}"
        if device == "cpu" and host_is_limited():
            text += ", the limit of this job or container"
        crowded = memory.free < memory.total / 5
        yield Finding("Devices", text, "Stop what is using it, or pick another --device." * crowded)
    if found := mismatch():
        yield Finding("Devices", *found)
    elif not accelerators():
        cause = "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        cause = cause if torch.version.cuda else "If there is one, install a CUDA build of torch"
        remedy = f'Small models run on the CPU. {cause}; or use --via "ssh HOST".'
        yield Finding("Devices", "No GPU is visible", remedy)


def check_bitsandbytes() -> Iterator[Finding]:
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
        yield Finding(
            "bitsandbytes",
            f"{bits} fails on {device}: {problem}" if problem else f"{bits} works on {device}",
            "Run `python -m bitsandbytes` for the cause, or use --quantize none." * bool(problem),
        )


def check_login() -> Iterator[Finding]:
    login = "Only gated models, such as Llama 2, need it: run `hf auth login`."
    if hub.get_token() is None:
        yield Finding("Hub", "Not logged in", login)
        return
    try:
        yield Finding("Hub", f"Logged in as {ask(hub.whoami)['name']}")
    except Exception as error:  # only its type is shown: its text can hold the token
        text = f"The saved login could not be confirmed ({type(error).__name__})"
        yield Finding("Hub", text, f"Check the network. {login}")


def check_presets(config: Config) -> Iterator[Finding]:
    specs = [(name, spec) for name in config.presets for spec in resolve_specs(preset=name)]
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda pair: facts_of(pair[1], ask_hub=True), specs)
        for (preset, spec), facts in zip(specs, found, strict=True):
            parts, remedies = [], [facts.problem]
            if facts.needed:
                verdict = "fits" if facts.fits else "does not fit"
                verdict += ", but only with the CPU's memory" * bool(facts.fits and facts.slow)
                parts.append(f"needs {format_bytes(facts.needed)} and {verdict}")
            if facts.fits is False or facts.slow:
                smaller = "4bit" if spec.quantize else "8bit"
                remedies.append(f"Try --quantize {smaller}, or --preset small.")
            if facts.downloaded or facts.download_size:
                size = format_bytes(facts.download_size or 0)
                parts.append("downloaded" if facts.downloaded else f"{size} to download")
            section = f"Preset {preset}" + (f" ({spec.quantize})" if spec.quantize else "")
            yield Finding(section, f"{spec.name}: {'; '.join(parts)}", " ".join(remedies).strip())

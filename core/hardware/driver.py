"""Finds out whether the installed torch can use this machine's NVIDIA cards."""

import re
import subprocess
from functools import cache

import torch

_DRIVER_FOR_CUDA = {11: 450, 12: 525, 13: 580}
_REINSTALL = "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/"
_BLACKWELL = 10


def _cards() -> list[list[str]]:
    """Each card's name, driver and compute capability. torch sees none if the driver is old."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return re.findall(r"^(.+), (\d+)\.[\d.]+, (\d+\.\d)$", listing.stdout, re.MULTILINE)


def _oldest_architecture() -> float:
    """`get_arch_list` is empty just where it is needed: while CUDA is unavailable."""
    flags = getattr(torch._C, "_cuda_getArchFlags", lambda: "")() or ""
    return min(map(int, re.findall(r"sm_(\d+)", flags)), default=0) / 10


@cache
def mismatch() -> tuple[str, str] | None:
    """What keeps torch from using a card that is there, and the remedy."""
    built_for = torch.version.cuda
    for name, driver, capability in _cards():
        least_driver = _DRIVER_FOR_CUDA.get(int((built_for or "0").partition(".")[0]), 0)
        if not built_for:
            cause = f"torch {torch.__version__} is built without CUDA, and cannot use the {name}"
        elif int(driver) < least_driver:
            cause = (
                f"torch {torch.__version__} is built for CUDA {built_for}, which needs driver "
                f"{least_driver} or later, and this machine has {driver}"
            )
        elif float(capability) < (oldest := _oldest_architecture()):
            cause = (
                f"torch {torch.__version__} needs compute capability {oldest} or later, and the "
                f"{name} has {capability}"
            )
        else:
            continue
        if int(driver) < _DRIVER_FOR_CUDA[12]:
            return cause, f"Update the driver to {_DRIVER_FOR_CUDA[13]} or later."
        # CUDA 12.6 is the last that torch builds for older cards, and lacks the newest.
        build = "cu126"
        if float(capability) >= _BLACKWELL:
            build = "cu130" if int(driver) >= _DRIVER_FOR_CUDA[13] else "cu128"
        return cause, f"Run `{_REINSTALL}{build}`."
    return None

"""Machines with GPUs. No test here may reach the network."""

import socket
from contextlib import ExitStack

import pytest
import torch
from huggingface_hub import constants

from tests.helpers.simulated_gpus import simulated_gpus
from thinkin.core.hardware import memory, placement


@pytest.fixture
def offline(monkeypatch):
    attempts = []

    def refuse(_, address):
        attempts.append(address)
        raise OSError("this test has no network")

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert not attempts


@pytest.fixture
def simulate(offline):
    """Starts simulated GPUs of the given capacities, which last until the test ends."""
    with ExitStack() as stack:
        yield lambda *capacities: stack.enter_context(simulated_gpus(*capacities))


@pytest.fixture(params=["simulated", "real"])
def gpus_with(request, simulate, monkeypatch):
    """Gives the test GPUs that report so many free bytes.

    They hold more than they report, since a tiny model's activations outweigh its weights.
    """
    if request.param == "real" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")

    def start(*free):
        if request.param == "simulated":
            simulate(*[10**10] * len(free))
        elif torch.cuda.device_count() < len(free):
            pytest.skip(f"needs {len(free)} GPUs")
        rooms = {f"cuda:{index}": int(size) for index, size in enumerate(free)}
        monkeypatch.setattr(placement, "accelerators", lambda: list(rooms))
        rooms_with_host = rooms | {"cpu": 10**10}
        monkeypatch.setattr(
            memory, "memory_of", lambda d: memory.Memory(rooms_with_host[d], 10**10)
        )

    return start

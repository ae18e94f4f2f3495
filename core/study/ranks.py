"""Joins the other processes that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

from thinkin.core.study.batch import Team
from thinkin.data.errors import ThinkinError

_PATIENCE = timedelta(days=7)
"""A rank may wait for another's download and whole study. torchrun ends it if that one dies."""


@contextmanager
def join_team() -> Iterator[Team]:
    # Only finished results are exchanged, so gloo serves GPUs as well as NCCL would.
    distributed.init_process_group("gloo", timeout=_PATIENCE)
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size(), _gather, _own_gpu())
    finally:
        distributed.destroy_process_group()


def _own_gpu() -> str | None:
    """None for a rank that has its node to itself, and may split a model over all its GPUs."""
    if not torch.cuda.is_available() or os.environ.get("LOCAL_WORLD_SIZE") == "1":
        return None
    index = int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()
    torch.cuda.set_device(index)
    return f"cuda:{index}"


def _gather(content: bytes) -> list[bytes]:
    """Sends plain bytes, since `gather_object` would unpickle what other nodes send."""
    try:
        if distributed.get_rank() == 0:
            return [content, *map(_receive, range(1, distributed.get_world_size()))]
        distributed.send(torch.tensor([len(content)]), dst=0)
        distributed.send(torch.frombuffer(bytearray(content), dtype=torch.uint8), dst=0)
    except RuntimeError as error:
        raise ThinkinError(
            "The connection to another rank was lost. Run the same command again to resume."
        ) from error
    return []


def _receive(rank: int) -> bytes:
    size = torch.tensor([0])
    distributed.recv(size, src=rank)
    content = torch.empty(int(size), dtype=torch.uint8)
    distributed.recv(content, src=rank)
    return content.numpy().tobytes()

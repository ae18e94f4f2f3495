"""A job's or a container's memory limit is planned for."""

import pytest

from thinkin.core import ThinkinError, load
from thinkin.core.hardware import memory

MB = 10**6
UNLIMITED = {1: 2**63 - 4096, 2: "max"}


@pytest.fixture(params=[1, 2], ids=["version 1", "version 2"])
def limit(request, tmp_path, monkeypatch):
    """Limits a group, as Slurm does a job or as a container sees its own: at the root."""
    version = request.param

    def write(group, size, used, cached):
        folder = tmp_path / "cgroup" / ("memory" if version == 1 else "") / group
        folder.mkdir(parents=True, exist_ok=True)
        names = ("limit_in_bytes", "usage_in_bytes") if version == 1 else ("max", "current")
        for name, value in zip(names, (size, used), strict=True):
            (folder / f"memory.{name}").write_text(f"{value}\n")
        prefix = "total_" if version == 1 else ""
        (folder / "memory.stat").write_text(f"{prefix}inactive_file {cached}\nshmem 7\n")

    def build(group, size, used=0, cached=0):
        write("job/step", UNLIMITED[version], used, cached)
        write(group, size, used, cached)

    own = "4:memory:/job/step\n3:cpu,cpuacct:/\n0::/\n" if version == 1 else "0::/job/step\n"
    (tmp_path / "own").write_text(own)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path / "cgroup")
    return build


@pytest.mark.parametrize("group", ["job", ""])
def test_the_page_cache_counts_as_free(limit, group):
    limit(group, 500 * MB, used=450 * MB, cached=200 * MB)
    assert memory.memory_of("cpu") == memory.Memory(250 * MB, 500 * MB)


def test_a_model_is_made_to_fit_or_refused(limit, tiny_folder):
    size = (tiny_folder / "model.safetensors").stat().st_size
    limit("job", size * 2 // 3)
    assert load(tiny_folder, device="cpu").origin.dtype == "bfloat16"
    limit("job", size // 3)
    with pytest.raises(ThinkinError, match="This job or container may use"):
        load(tiny_folder, device="cpu")

"""The memory that one grid adds to a loaded model, each length in a new process. Linux only."""

import subprocess
import sys
from pathlib import Path

from tests.helpers.models import SMOLLM


def _status(field):
    line = next(x for x in Path("/proc/self/status").read_text().splitlines() if field in x)
    return int(line.split()[1]) * 1024


def measure(length):
    from tests.benchmark.race import fresh_prompt
    from thinkin.core import load

    model = load(SMOLLM, dtype="float32", device="cpu")
    prompt = fresh_prompt(model.tokenizer, length)["prompt"]
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status("VmRSS")
    model.lens(prompt)
    print(f"| {length:,} | {(_status('VmHWM') - before) / 1e6:.0f} MB |")


def run():
    print("\n| Tokens on SmolLM2 | Peak memory added |\n|---|---|", flush=True)
    for length in 512, 2048, 8192:
        subprocess.run([sys.executable, "-m", __name__, str(length)], check=True)


if __name__ == "__main__":
    measure(int(sys.argv[1]))

"""Fixtures for every test: private folders, and the models."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.helpers.models import GPT2, ROOT, SHARED, SMOLLM, save_tiny_model
from thinkin.core.plugins import INTERVENTIONS, LENSES, RESULT_KINDS
from thinkin.tui.cli import run

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

# Two workers, each with its engines, would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Downloaded models stay where they are when the XDG folders move.
os.environ.setdefault(
    "HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "huggingface")
)


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    monkeypatch.delenv("THINKIN_CACHE", raising=False)
    for kind in ("CONFIG", "STATE", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / "xdg" / kind.lower()))


@pytest.fixture(autouse=True)
def no_earlier_prompt(request):
    """A reused start rounds differently, which would tie a test to the ones before it."""
    for name in {"tiny", "smollm", "gpt2", "gemma"} & set(request.fixturenames):
        request.getfixturevalue(name).forget()


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """A four-layer Llama with random weights and a byte-level tokenizer."""
    return save_tiny_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    from thinkin.core import load

    return load(tiny_folder, dtype="float32", device="cpu")


@pytest.fixture(scope="session")
def gemma_folder():
    """Gemma 3 270M, which knows Japanese, Chinese and French."""
    if not (SHARED / "test-model").exists():
        pytest.skip("needs the multilingual test model, which is not part of the repository")
    command = [sys.executable, SHARED / "test-model"]
    return Path(
        subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    )


def _real_model(name):
    from thinkin.core import load

    return load(name, dtype="float32", device="cpu")


@pytest.fixture(scope="session")
def gemma(gemma_folder):
    return _real_model(gemma_folder)


@pytest.fixture(scope="session")
def smollm():
    return _real_model(SMOLLM)


@pytest.fixture(scope="session")
def gpt2():
    return _real_model(GPT2)


@pytest.fixture(scope="session")
def deeper_folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("models") / "deeper", seed=1, layers=7)


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A folder with words.csv, and the models `en` and `ja`, named by their latent language."""
    from tests.helpers.planted import save_planted_model, save_planted_words

    folder = tmp_path_factory.mktemp("planted")
    for latent in "en", "ja":
        save_planted_model(folder / latent, latent)
    save_planted_words(folder / "words.csv")
    return folder


@pytest.fixture
def registries(monkeypatch):
    """What a test adds to them is gone after it."""
    for registry in LENSES, INTERVENTIONS, RESULT_KINDS:
        monkeypatch.setattr(registry, "_known", dict(registry._known))
        vars(registry).pop("_installed", None)
    yield
    for registry in LENSES, INTERVENTIONS, RESULT_KINDS:
        vars(registry).pop("_installed", None)


@pytest.fixture
def toys_installed(registries, tmp_path, monkeypatch):
    from tests.helpers import toys

    monkeypatch.syspath_prepend(folder := toys.install(tmp_path / "site"))
    earlier = filter(None, [os.environ.get("PYTHONPATH")])
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([*earlier, str(folder), str(ROOT)]))


@pytest.fixture
def scored(monkeypatch):
    """Grows by every question that a model answers."""
    from thinkin.core.api import Model

    questions, answer = [], Model.answer

    def counting(self, some, probe, **how):
        questions.extend(some)
        return answer(self, some, probe, **how)

    monkeypatch.setattr(Model, "answer", counting)
    return questions


@pytest.fixture
def thinkin(capfd):
    """Runs a command, and gives its exit status, standard output and standard error."""

    def call(*arguments):
        capfd.readouterr()
        return run(list(map(str, arguments))), *capfd.readouterr()

    return call

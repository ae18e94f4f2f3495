import pytest

from tests.study.planted import save_planted_model, save_planted_words
from thinkin.core.model.model import Model
from thinkin.tui.cli import run


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A folder with words.csv, and the models `en` and `ja`, named by their latent language."""
    folder = tmp_path_factory.mktemp("planted")
    for latent in "en", "ja":
        save_planted_model(folder / latent, latent)
    save_planted_words(folder / "words.csv")
    return folder


@pytest.fixture
def scored(monkeypatch):
    """Grows by every question that a model answers."""
    questions, answer = [], Model.answer

    def counting(self, some, view):
        questions.extend(some)
        return answer(self, some, view)

    monkeypatch.setattr(Model, "answer", counting)
    return questions


@pytest.fixture
def thinkin(capfd):
    """Runs a command, and gives its exit status, standard output and standard error."""

    def call(*arguments):
        capfd.readouterr()
        return run(list(map(str, arguments))), *capfd.readouterr()

    return call

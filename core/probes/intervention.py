"""What an intervention is, and how one is typed and saved."""

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from thinkin.core.plugins import INTERVENTIONS
from thinkin.core.support.options import options_of, read_options
from thinkin.core.support.progress import Report
from thinkin.data.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor


class Intervention(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind", tag=str.lower
):
    """A change to the residual stream. Its kind is its class's name in lower case.

    Fields that are marked as an `Option` can be typed, as in `shift ja zh layer=12`.
    """

    description: str = ""
    asked: str = ""
    """How it was typed, once `prepare` has worked it out for a model."""

    def check(self) -> None:
        """Raises InputError for what is wrong whatever the model."""

    def prepare(self, model: Any, report: Report) -> "Intervention":
        """The intervention as it applies to this `ProbedModel`. It is asked again at each use."""
        return self

    def apply(self, stream: "Tensor", layer: int, positions: "Tensor") -> "Tensor":
        """Is given every layer's [row][token][width], and each token's position in its text.

        A token's result may depend on nothing else, since prompts share rows and earlier work.
        """
        raise NotImplementedError

    def remarks(self) -> list[str]:
        """Sentences to show beside its results."""
        return []

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def typed(self) -> str:
        """The text that asks for it. The home folder is `~`, since results record this."""
        options = options_of(type(self)).items()
        given = (name for name, option in options if getattr(self, name) != option.default)
        text = shlex.join([self.kind, *(f"{name}={getattr(self, name)}" for name in given)])
        return self.asked or text.replace(f"={Path.home()}/", "=~/")

    def __str__(self) -> str:
        return f"{self.kind} {self.description}" if self.description else self.typed


class Unavailable(Intervention, frozen=True):
    """Stands for one that a saved result names and that is not installed."""

    original: str = ""
    """Its saved form as JSON, so that saving the result again loses nothing."""

    def prepare(self, model: Any, report: Report) -> Intervention:
        raise InputError(f"The intervention {self} is not installed. Install it, or turn it off.")

    def __str__(self) -> str:
        return self.description


def as_intervention(given: Intervention | str | dict[str, Any]) -> Intervention:
    """From its typed or its saved form."""
    if isinstance(given, Intervention):
        return given
    if isinstance(given, str):
        return _parse(given)
    if not isinstance(given, dict) or not isinstance(kind := given.get("kind"), str):
        raise InputError("Give an intervention as text, such as 'shift ja zh', or as an object.")
    if kind == "unavailable":
        original = msgspec.convert(given, Unavailable).original
        return as_intervention(msgspec.json.decode(original, type=dict))
    if kind not in INTERVENTIONS:
        about = [given["description"]] if "description" in given else _settings_in(given)
        description = " ".join(map(str, (kind, *about)))
        return Unavailable(description=description, original=msgspec.json.encode(given).decode())
    saved: Intervention = msgspec.convert(given, INTERVENTIONS[kind])
    return saved


def _settings_in(saved: dict[str, Any]) -> list[str]:
    return [f"{k}={v}" for k, v in saved.items() if k != "kind" and not isinstance(v, list | dict)]


def _parse(text: str) -> Intervention:
    """Values without a name go to its first options, in order."""
    plain = re.sub(r"\s*[=＝]\s*", "=", text.replace("\N{IDEOGRAPHIC SPACE}", " "))
    try:
        kind, *parts = shlex.split(plain) or [""]
    except ValueError as error:
        raise InputError(f"Cannot read the intervention {text!r}: {error}.") from error
    struct = INTERVENTIONS[kind]
    names = list(options_of(struct))
    unnamed, texts = iter(names), {}
    for part in parts:
        name, value = part.split("=", 1) if "=" in part else (next(unnamed, ""), part)
        if name not in names or name in texts:
            raise InputError(
                f"{part!r} does not fit {kind}, which takes each of these once: "
                f"{', '.join(names) or 'nothing'}. Write NAME=VALUE, with spaces between them."
            )
        texts[name] = value
    parsed: Intervention = struct(**read_options(struct, texts))
    return parsed

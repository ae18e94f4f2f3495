"""Declares a setting once, for the commands, the forms and the files that set it."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, get_args, get_type_hints

import msgspec

from thinkin.data.errors import InputError

_NUMBERS = {int: "a whole number", float: "a number"}


@dataclasses.dataclass(frozen=True)
class Option:
    """Annotates a field of a struct, as in `limit: Annotated[int, Option("how many")] = 5`."""

    help: str
    metavar: str = "N"
    choices: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    """Where the command's flag is not the field's name."""
    repeats: bool = False
    label: str | None = ""
    """In a form, where that is not the field's name. None keeps it out of forms."""
    example: str = ""
    """What a form starts with."""
    blank: str = ""
    """What leaving it out means, where its default does not say."""
    # `options_of` takes these two from the field.
    type: Any = str
    default: Any = None

    @property
    def required(self) -> bool:
        return self.default is msgspec.NODEFAULT


@cache
def options_of(struct: Any) -> dict[str, Option]:
    """By field. A struct's own come before those that it inherits."""
    hints = get_type_hints(struct, include_extras=True)
    defaults = {field.name: field.default for field in msgspec.structs.fields(struct)}
    options = {}
    for owner in struct.__mro__:
        for name in inspect.get_annotations(owner):
            declared, *marks = get_args(hints[name]) or (hints[name],)
            if marks and isinstance(option := marks[0], Option):
                types = declared, *get_args(declared)
                options[name] = dataclasses.replace(
                    option,
                    label=name.replace("_", " ").capitalize()
                    if option.label == ""
                    else option.label,
                    type=next((kind for kind in (bool, int, float) if kind in types), str),
                    default=(default := defaults[name]),
                    blank=option.blank
                    or (str(default) if type(default) in (int, float, str) else ""),
                )
    return options


def read_options(struct: Any, texts: Mapping[str, str]) -> dict[str, Any]:
    """The values of typed texts, by field. One that is blank is left to its default."""
    values = {}
    for name, option in options_of(struct).items():
        if text := texts.get(name, "").strip():
            values[name] = _value(option.label or name, option, text)
        elif option.required:
            raise InputError(f"{option.label or name} is missing: give {option.help}.")
    return values


def _value(label: str, option: Option, text: str) -> Any:
    if option.type is bool:
        check_choice(label.lower(), text.lower(), ("yes", "no", "true", "false"))
        return text.lower() in ("yes", "true")
    if option.choices:
        check_choice(label.lower(), text, option.choices)
    try:
        return option.type(text)
    except ValueError as error:
        raise InputError(f"{label} must be {_NUMBERS[option.type]}, not {text!r}.") from error


def given_options(struct: Any, source: object) -> dict[str, Any]:
    """The struct's options that `source` has as attributes, and does not leave at None."""
    values = {name: getattr(source, name, None) for name in options_of(struct)}
    return {name: value for name, value in values.items() if value is not None}


def check_choice(what: str, value: str, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise InputError(f"The {what} must be one of {', '.join(allowed)}, not {value!r}.")

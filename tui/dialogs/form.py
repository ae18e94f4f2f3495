"""Asks for one or more values, and stays open until they are accepted."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Label, Static

from thinkin.core.support.errors import describe
from thinkin.core.support.options import options_of, read_options
from thinkin.core.support.text import printable
from thinkin.data.errors import ThinkinError
from thinkin.tui.dialogs.dialog import Dialog, LineInput


@dataclass(frozen=True)
class Field:
    name: str
    value: str = ""
    placeholder: str = ""
    choices: Sequence[str] = ()


def option_fields(struct: Any, last: Mapping[str, str]) -> list[Field]:
    """A field for each of a struct's options, filled in as it was `last`."""
    fields = []
    for option in options_of(struct).values():
        yes_or_no = ("yes", "no") if option.default else ("no", "yes")
        choices = yes_or_no if option.type is bool else option.choices
        if label := option.label:
            first = option.blank if option.choices else option.example
            fields.append(Field(label, last.get(label, first), option.blank, choices))
    return fields


def option_values(struct: Any, values: Mapping[str, str]) -> dict[str, Any]:
    """What was typed into those fields, as the struct's keywords."""
    labels = {name: option.label for name, option in options_of(struct).items()}
    return read_options(struct, {name: values[label] for name, label in labels.items() if label})


class _Choice(Static, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "turn(-1)"),
        Binding("right,l,space", "turn(1)"),
        Binding("enter", "screen.submit"),
    ]

    def __init__(self, field: Field) -> None:
        super().__init__()
        self._choices = field.choices
        self.value = field.value if field.value in field.choices else field.choices[0]

    def render(self) -> Text:
        return Text(" ").join(
            Text(f"[{choice}]", "bold") if choice == self.value else Text(f" {choice} ", "dim")
            for choice in self._choices
        )

    def action_turn(self, step: int) -> None:
        self.value = self._choices[(self._choices.index(self.value) + step) % len(self._choices)]
        self.refresh()

    def on_click(self) -> None:
        self.action_turn(1)


class Form(Dialog[None]):
    """`accept` acts on the values, or raises an error that is shown beneath them."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,tab", "step(1)", priority=True),
        Binding("up,shift+tab", "step(-1)", priority=True),
    ]

    def __init__(
        self,
        title: str,
        fields: Sequence[Field],
        accept: Callable[[dict[str, str]], Awaitable[None] | None],
        explanation: str = "",
    ) -> None:
        super().__init__()
        self._heading, self._accept, self._explanation = title, accept, explanation
        self._inputs: dict[str, _Choice | LineInput] = {
            field.name: _Choice(field)
            if field.choices
            else LineInput(field.value, field.placeholder)
            for field in fields
        }

    def compose(self) -> ComposeResult:
        hint = "enter accept · esc cancel"
        with self.frame(self._heading, f"↑↓ field · {hint}" if len(self._inputs) > 1 else hint):
            for name, control in self._inputs.items():
                yield Horizontal(Label(Text(name)), control, classes="field")
            explanation = printable(self._explanation, keep_newlines=True)
            yield Static(Text(explanation), classes="explanation")

    def on_mount(self) -> None:
        self.set_focus(next(iter(self._inputs.values())))

    def action_step(self, step: int) -> None:
        controls = list(self._inputs.values())
        at = next((i for i, control in enumerate(controls) if control is self.focused), 0)
        self.set_focus(controls[(at + step) % len(controls)])

    async def on_input_submitted(self) -> None:
        await self.action_submit()

    async def action_submit(self) -> None:
        if not self.is_current:
            return
        try:
            outcome = self._accept({name: field.value for name, field in self._inputs.items()})
            if inspect.isawaitable(outcome):
                await outcome
        except (ThinkinError, OSError) as error:
            self.query_one(".explanation", Static).add_class("error").update(Text(describe(error)))
        else:
            self.close(None)

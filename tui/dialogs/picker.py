"""Chooses models, showing their size, whether they are downloaded and whether they fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from thinkin.core.engine.messages import ListModels
from thinkin.core.hub.spec import ModelInfo, ModelSpec
from thinkin.core.support.text import format_bytes, printable
from thinkin.data.presets import KNOWN_MODELS
from thinkin.tui.dialogs.dialog import Dialog
from thinkin.tui.dialogs.form import Field, Form
from thinkin.tui.draw.labels import fit_text
from thinkin.tui.keys import MOVEMENT
from thinkin.tui.state.context import Context
from thinkin.tui.widgets.rows import Rows

_COLUMNS = "{:>6} {:>13} {:>13}"


@dataclass(frozen=True)
class _Preset:
    name: str


class ModelPicker(Dialog[tuple[ModelSpec, ...]]):
    """With `several`, Space ticks models. A preset is always answered whole."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *MOVEMENT,
        Binding("enter", "choose", priority=True),
        Binding("space", "tick", priority=True),
        Binding("8", "quantize('8bit')", priority=True),
        Binding("4", "quantize('4bit')", priority=True),
        Binding("slash", "type_name", priority=True),
    ]

    def __init__(self, context: Context, current: Sequence[ModelSpec], *, several: bool) -> None:
        super().__init__(classes="tall")
        self._shared, self._several = context, several
        self._template = current[0]
        self._quantize = current[0].quantize
        self._ticked = list(dict.fromkeys(spec.name for spec in current))
        self._switched = self._touched = False
        self._infos: dict[str, ModelInfo] = {}
        config, now = context.config, context.workspace
        names = [
            *self._ticked,
            *(spec.name for spec in (now.model, *now.compared, *now.studied)),
            *config.aliases.values(),
            *(
                name
                for preset in config.presets.values()
                for name in self._models_of(preset.models)
            ),
            *KNOWN_MODELS,
        ]
        self._rows: Rows[str | _Preset] = Rows(self._row, self._heading)
        self._rows.items = [*map(_Preset, config.presets), *dict.fromkeys(names)]
        self._rows.index = len(config.presets)
        self._details = Static(classes="details")

    def _models_of(self, names: Sequence[str]) -> list[str]:
        return [self._shared.config.aliases.get(name, name) for name in names]

    def _spec(self, name: str) -> ModelSpec:
        return replace(self._template, name=name, quantize=self._quantize)

    def compose(self) -> ComposeResult:
        hint = "enter choose · 8 8-bit · 4 4-bit · / other · esc"
        with self.frame("Models", f"space tick · {hint}" if self._several else hint):
            yield self._rows
            yield self._details

    def on_mount(self) -> None:
        self._ask_engine()

    def _ask_engine(self) -> None:
        self.run_worker(self._list_models, exclusive=True)  # type: ignore[arg-type]
        self._describe()

    async def _list_models(self) -> None:
        specs = [self._spec(name) for name in self._rows.items if isinstance(name, str)]
        with self._shared.engine.call(ListModels(specs, self._quantize)) as call:
            async for info in call:
                if isinstance(info, ModelInfo):
                    self._infos[info.name] = info
                    self._rows.show(list(dict.fromkeys([*self._rows.items, info.name])))
                    self._describe()

    def _heading(self, width: int) -> Text:
        switch = f"    [{'x' if self._quantize else ' '}] {self._quantize or '8bit'}"
        columns = _COLUMNS.format("size", "download", "memory")
        return Text.assemble((fit_text(switch, width - len(columns)), "bold"), (columns, "dim"))

    def _row(self, item: str | _Preset, width: int) -> Text:
        if isinstance(item, _Preset):
            preset = self._shared.config.presets[item.name]
            names = ", ".join(name.rpartition("/")[2] for name in self._models_of(preset.models))
            return Text.assemble(printable(f"    {item.name:<9} "), (printable(names), "dim"))
        info = self._infos.get(item, ModelInfo(item))
        size = (
            f"{info.parameters / 1e9:.{1 if info.parameters >= 1e9 else 2}f}B"
            if info.parameters
            else ""
        )
        place = "downloaded" if info.downloaded else ""
        if info.download_size:
            place = ("! " if info.problem else "") + format_bytes(info.download_size)
        verdict = " cpu" if info.fits and info.slow else "fits" if info.fits else "  no"
        memory = f"{format_bytes(info.needed)} {verdict}" if info.needed else ""
        columns = _COLUMNS.format(size, place or ("!" if info.problem else "…"), memory)
        mark = "[x] " if item in self._ticked else "[ ] "
        mark = mark if self._several else "  • " if item in self._ticked else "    "
        name = item if len(item) <= width - len(columns) - 5 else "…/" + item.rpartition("/")[2]
        line = fit_text(mark + printable(name), width - len(columns)) + columns
        return Text.assemble((line, "dim" if info.fits is False else ""))

    def _describe(self) -> None:
        item, config = self._rows.current, self._shared.config
        if isinstance(item, _Preset):
            quantize = config.presets[item.name].quantize
            about = f"A preset{f', in {quantize}' if quantize else ''}: its models side by side."
        else:
            aliases = [f"alias {alias}" for alias, name in config.aliases.items() if name == item]
            known, info = KNOWN_MODELS.get(str(item)), self._infos.get(str(item))
            about = " · ".join([str(item), *([known.role] if known else []), *aliases])
            about += f"\n{info.problem}" if info and info.problem else ""
        self._details.update(Text(printable(about, keep_newlines=True)))
        self._rows.redraw()

    def action_move(self, _: int, down: int) -> None:
        self._rows.move(down)
        self._describe()

    def action_tick(self) -> None:
        item = self._rows.current
        if self._several and isinstance(item, str):
            others = [name for name in self._ticked if name != item]
            self._ticked = others if item in self._ticked else [*others, item]
            self._touched = True
            self._rows.redraw()

    def action_quantize(self, bits: str) -> None:
        self._quantize, self._switched = None if self._quantize == bits else bits, True
        self._ask_engine()

    async def action_type_name(self) -> None:
        def accept(values: dict[str, str]) -> None:
            (name,) = self._models_of([values["Model"].strip()])
            self._spec(name)  # checks it
            if not self._shared.engine.is_remote and Path(name).is_dir():
                name = str(Path(name).absolute())
            items = list(dict.fromkeys([*self._rows.items, name]))
            self._rows.show(items, items.index(name))
            if name not in self._ticked:
                self.action_tick()
            self._ask_engine()

        field = Field("Model", placeholder="a Hub id, ID@REVISION or a folder")
        await self.app.push_screen(Form("Another model", [field], accept))

    def action_choose(self) -> None:
        item = self._rows.current
        if isinstance(item, _Preset):
            preset = self._shared.config.presets[item.name]
            self._quantize = self._quantize if self._switched else preset.quantize
            names = self._models_of(preset.models)
        elif self._several and self._ticked and (self._touched or item in self._ticked):
            names = self._ticked
        else:
            names = [str(item)]
        self.close(tuple(map(self._spec, names)) or None)

    def on_rows_pointed(self) -> None:
        self._describe()

    def on_rows_chosen(self) -> None:
        self.action_choose()

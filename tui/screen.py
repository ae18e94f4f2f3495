"""The main screen: the tabs, the prompt above them, and the keys that work everywhere."""

from importlib import import_module
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Input, Static

from thinkin.core.engine.client import Link
from thinkin.core.engine.messages import Failed
from thinkin.core.hub.spec import ModelSpec
from thinkin.data.presets import STARTER_MODEL
from thinkin.tui.keys import EVERYWHERE
from thinkin.tui.panes.pane import Pane
from thinkin.tui.state.context import Context
from thinkin.tui.state.workspace import Tab
from thinkin.tui.widgets.bars import KeyBar, TopBar
from thinkin.tui.widgets.editor import PromptEditor

_CLIPBOARD_BYTES = 74_000
"""What most terminals accept in one OSC 52 sequence."""


class MainScreen(Screen[None], inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [*EVERYWHERE]
    AUTO_FOCUS = ""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self._panes: dict[Tab, Pane] = {}
        self.pane = self._make_pane(context.workspace.tab)
        self._top, self._keys = TopBar(context, self._status), KeyBar(context)
        self._editor = PromptEditor(context)
        self._hint = Static(id="hint")
        self._body = Container(self.pane, id="body")
        self._running_sync = self._changed_meanwhile = self._ready = False

    def _make_pane(self, tab: Tab) -> Pane:
        """A tab's code is imported when it is first shown, which keeps the start quick."""
        module = import_module(f"thinkin.tui.panes.{tab}")
        self._panes[tab] = getattr(module, f"{tab.capitalize()}Pane")(self.context)
        return self._panes[tab]

    def compose(self) -> ComposeResult:
        yield from (self._top, self._editor, self._body, self._hint, self._keys)

    def on_mount(self) -> None:
        key = self.context.key
        hint = f" A small starter model. {key('models')} lists the paper's, and "
        self._hint.update(Text(f"{hint}{key('compare')} compares them."))
        self._ready = True
        self.set_focus(self.pane)
        self.sync()

    def on_unmount(self) -> None:
        self._ready = False

    def sync(self) -> None:
        """Redraw from the context. A change made while redrawing causes another round."""
        self._changed_meanwhile = True
        if self._running_sync or not self._ready:
            return
        self._running_sync = True
        try:
            while self._changed_meanwhile:
                self._changed_meanwhile = False
                self._sync_once()
        finally:
            self._running_sync = False

    def _sync_once(self) -> None:
        now = self.context.workspace
        if self._panes.get(now.tab) is not self.pane:
            self._switch_to(now.tab)
        starter = (
            now.tab == "lens"
            and now.model.name == STARTER_MODEL
            and self.context.autosave.first_run
        )
        for widget, shown in (self._editor, self.pane.SHOWS_PROMPT), (self._hint, starter):
            if widget.display != shown:
                widget.display = shown
        if self.pane.SHOWS_PROMPT:
            self.context.last_prompt_tab = now.tab
            self._editor.sync()
        self.pane.sync()
        self._keys.bindings, self._keys.typing = self.pane.KEYS, self._typing
        self._top.redraw()
        self._keys.redraw()

    def _switch_to(self, tab: Tab) -> None:
        self.pane.leave()
        self.pane.display = False
        if tab not in self._panes:
            self._body.mount(self._make_pane(tab))
        self.pane = self._panes[tab]
        self.pane.display = True
        self.set_focus(self.pane)

    @property
    def _typing(self) -> bool:
        return isinstance(self.focused, PromptEditor | Input)

    def on_descendant_focus(self) -> None:
        self.sync()

    def on_descendant_blur(self) -> None:
        if self.focused is None:
            self.set_focus(self.pane)

    def on_resize(self) -> None:
        self.sync()

    def _status(self) -> Text:
        key = self.context.key("retry")
        if self.context.engine.link is Link.SILENT:
            return Text(f"The engine has gone silent; {key} reconnects", "bold")
        if self.context.engine.link is Link.LOST:
            return Text(f"The engine is gone; {key} starts it again", "bold")
        return self.pane.status()

    def action_tab(self, tab: Tab) -> None:
        if tab in self.context.tabs:
            self.context.update(tab=tab)

    async def on_paste(self, event: events.Paste) -> None:
        """Pasting needs no `e` first."""
        if self.pane.SHOWS_PROMPT and not self._typing:
            await self.app.run_action("edit", self.pane)
            self._editor.post_message(events.Paste(event.text))

    def action_escape(self) -> None:
        if self._typing:
            self.set_focus(self.pane)
        elif not self.pane.go_back():
            loading = any(job.loading for job in self.pane.jobs())
            self.pane.cancel()
            if loading:  # a load cannot be trusted to stop when asked
                self._restart_engine()
        self.sync()

    def _restart_engine(self) -> None:
        self.context.engine.stop()
        self.context.models.loaded.clear()

    def action_retry(self) -> None:
        if self.context.engine.link in (Link.LOST, Link.SILENT):
            for job in self.pane.jobs():
                job.stop(Failed("Stopped.", "engine"))
            self._restart_engine()
        self.context.live = True
        self.context.models.forget_results()
        self.pane.retry()
        self.sync()

    def action_download(self) -> None:
        jobs = self.pane.jobs()
        waiting = [job.spec for job in jobs if job.failure and job.failure.kind == "download"]
        if waiting:
            self.context.models.approved |= {spec.name for spec in waiting if spec}
            self.action_retry()

    async def action_models(self) -> None:
        from thinkin.tui.dialogs.picker import ModelPicker

        def chosen(specs: tuple[ModelSpec, ...] | None) -> None:
            if specs:
                if self.context.engine.link is Link.LOST:
                    self._restart_engine()
                self.context.live = True
                self.context.models.load_failures.clear()
                self.pane.retry()
                self.pane.use_models(specs)

        picker = ModelPicker(self.context, self.pane.models(), several=self.pane.SEVERAL_MODELS)
        await self.app.push_screen(picker, chosen)

    async def action_save(self) -> None:
        from thinkin.tui.dialogs.saving import save_form

        def saved(path: Path) -> None:
            self.context.say(f"Saved {path}")

        await self.app.push_screen(save_form(*self.pane.saving(), self.context.inputs(), saved))

    def action_copy(self) -> None:
        text = self.pane.copied_text()
        self.app.copy_to_clipboard(text)
        doubt = (
            "It is long, so it may not arrive"
            if len(text.encode()) > _CLIPBOARD_BYTES
            else "If it does not arrive"
        )
        key = self.context.key("save")
        self.context.say(f"Sent to the terminal's clipboard. {doubt}: {key} saves it as .txt.")

    def action_zoom(self) -> None:
        self.pane.zoom()
        self.sync()

    def action_theme(self) -> None:
        if not self.app.no_color:
            self.app.theme = "textual-light" if self.app.current_theme.dark else "textual-dark"

    def action_ramp(self) -> None:
        ramp = self.context.workspace.ramp
        self.context.update(ramp="colour-blind" if ramp == "paper" else "paper")

    async def action_help(self) -> None:
        from thinkin.tui.dialogs.help import Help

        await self.app.push_screen(Help(self.context.config.keys))

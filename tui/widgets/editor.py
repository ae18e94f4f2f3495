"""The prompt's editor."""

from rich.text import Text
from textual import events
from textual.widgets import TextArea

from thinkin.tui.state.context import Context
from thinkin.tui.widgets.ordered import KeysInOrder

# The text area would take some control characters for line ends and print others raw. Inside it
# they are private-use characters, and on screen they are their pictures.
_PRIVATE = 0x10F000
_CONTROLS = [
    *(code for code in range(0x20) if chr(code) not in "\t\n"),
    *range(0x7F, 0xA0),
    *(0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A)),
]
_HIDE = {code: _PRIVATE + index for index, code in enumerate(_CONTROLS)}
_RESTORE = {hidden: code for code, hidden in _HIDE.items()}
_PICTURES = {hidden: 0x2400 + code if code < 0x20 else 0xFFFD for code, hidden in _HIDE.items()}
_TRAILING = {ord(" "): "␣", ord("\u00a0"): "⍽", ord("\u3000"): "＿"}


class PromptEditor(TextArea, KeysInOrder):
    def __init__(self, context: Context) -> None:
        super().__init__(soft_wrap=True, highlight_cursor_line=False, placeholder="Type a prompt")
        self._shared = context
        self._known: str | None = None
        self.cursor_blink = False  # an idle app sends nothing
        self.match_cursor_bracket = False

    def sync(self) -> None:
        now = self._shared.workspace
        if now.prompt != self._known:
            self._known = now.prompt
            self.load_text(now.prompt.translate(_HIDE))
            self.move_cursor(self.document.end)
            self.call_after_refresh(self.scroll_end, animate=False)
        title = "Prompt + chat template" if now.chat else "Prompt"
        if now.continuation:
            title += f" + {len(now.continuation)} generated"
        if title != self.border_title:
            self.border_title = title

    def get_line(self, line_index: int) -> Text:
        line = self.document.get_line(line_index).translate(_PICTURES)
        kept = line.rstrip()
        text = Text(kept, end="", no_wrap=True)
        return text.append(line[len(kept) :].translate(_TRAILING), "underline")

    async def _on_paste(self, event: events.Paste) -> None:
        # A terminal sends a pasted line end as the Return key.
        event.text = event.text.replace("\r\n", "\n").replace("\r", "\n").translate(_HIDE)
        event.stop()

    def on_text_area_changed(self) -> None:
        if (prompt := self.text.translate(_RESTORE)) != self._known:
            self._known = prompt
            self._shared.update(prompt=prompt)

    def on_blur(self) -> None:
        self._shared.autosave.remember(self._shared.workspace)

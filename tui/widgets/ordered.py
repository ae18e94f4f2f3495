"""Keeps a text box's editing keys in order with what is typed and pasted."""

from textual import events
from textual.widget import Widget


class KeysInOrder(Widget):
    """Textual runs a key's binding only once the key has bubbled up to the app. Over a slow link,
    text that arrives right behind a Backspace would be put in first, and then deleted."""

    async def on_key(self, event: events.Key) -> None:
        for binding in self._bindings.key_to_bindings.get(event.key, ()):
            if await self.app.run_action(binding.action, self):
                event.stop().prevent_default()
                return

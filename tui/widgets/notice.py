"""What a panel says while it has no result: progress, or a failure and its remedy."""

from rich.console import Console
from rich.text import Text

from thinkin.core.engine.client import Link
from thinkin.core.text import printable
from thinkin.tui.draw.labels import bar
from thinkin.tui.keys import keys_for
from thinkin.tui.state.feeds import NOT_LIVE, Feed
from thinkin.tui.widgets.lines import wrap


def remedy(feed: Feed) -> str:
    def key(name: str) -> str:
        return keys_for(name, feed.context.config.keys)[0]

    if feed.failure is NOT_LIVE:
        return f"Press {key('retry')} to load it."
    if feed.failure and feed.failure.kind == "engine":
        again = "reconnect" if feed.context.engine.is_remote else "start it again"
        return f"Press {key('retry')} to {again}."
    if feed.failure and feed.failure.kind == "download":
        return f"Press {key('download')} to download it, or {key('models')} for other models."
    return f"Press {key('retry')} to try again, or {key('models')} for other models."


def notice_lines(feed: Feed, width: int, console: Console) -> list[Text]:
    engine = feed.context.engine
    parts = []
    if feed.failure:
        parts = [Text(printable(feed.failure.message, keep_newlines=True)), Text()]
        parts.append(Text(remedy(feed), "bold"))
        if feed.context.debug:
            parts.append(Text(printable(feed.failure.traceback, keep_newlines=True), "dim"))
    elif feed.busy and engine.link is Link.STARTING and engine.is_remote:
        parts = [Text("Starting the engine…"), *(Text(line, "dim") for line in engine.chatter)]
    elif feed.busy:
        parts = [Text(printable(str(feed.progress)))]
        if feed.progress and feed.progress.total:
            filled = bar(feed.progress.done / feed.progress.total, min(width, 40)).rstrip()
            parts.append(Text.assemble(filled, ("─" * (min(width, 40) - len(filled)), "dim")))
    if feed.busy:
        parts.append(Text("Esc cancels.", "dim"))
    return [line for part in parts for line in wrap(part, width, console)]

"""What a panel says while it has no result: progress, or a failure and its remedy."""

from rich.console import Console
from rich.text import Text

from thinkin.core.engine.client import Link
from thinkin.core.support.text import printable
from thinkin.tui.draw.labels import bar, wrap
from thinkin.tui.state.trackers import NOT_LIVE, JobTracker


def remedy(tracker: JobTracker) -> str:
    key = tracker.context.key
    if tracker.failure is NOT_LIVE:
        return f"Press {key('retry')} to load it."
    if tracker.failure and tracker.failure.kind == "engine":
        again = "reconnect" if tracker.context.engine.is_remote else "start it again"
        return f"Press {key('retry')} to {again}."
    if tracker.failure and tracker.failure.kind == "download":
        return f"Press {key('download')} to download it, or {key('models')} for other models."
    return f"Press {key('retry')} to try again, or {key('models')} for other models."


def notice_lines(tracker: JobTracker, width: int, console: Console) -> list[Text]:
    engine = tracker.context.engine
    parts = []
    if tracker.failure:
        parts = [Text(printable(tracker.failure.message, keep_newlines=True)), Text()]
        parts.append(Text(remedy(tracker), "bold"))
        if tracker.context.debug:
            parts.append(Text(printable(tracker.failure.traceback, keep_newlines=True), "dim"))
    elif tracker.busy and engine.link is Link.STARTING and engine.is_remote:
        parts = [Text("Starting the engine…"), *(Text(line, "dim") for line in engine.chatter)]
    elif tracker.busy:
        parts = [Text(printable(str(tracker.progress)))]
        if tracker.progress and tracker.progress.total:
            filled = bar(tracker.progress.done / tracker.progress.total, min(width, 40)).rstrip()
            parts.append(Text.assemble(filled, ("─" * (min(width, 40) - len(filled)), "dim")))
    if tracker.busy:
        parts.append(Text("Esc cancels.", "dim"))
    return [line for part in parts for line in wrap(part, width, console)]

"""Makes requests to the Hub that retry, time out, can be cancelled, and say why they failed."""

import errno
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import huggingface_hub as hub
from huggingface_hub import errors
from huggingface_hub.utils._xet import abort_xet_session

from thinkin.core.support.progress import silent_bar
from thinkin.data.errors import InputError, ThinkinError

_Answer = TypeVar("_Answer")

_ANSWER_SECONDS = 15.0
_PAUSES = (1.0, 2.0, 4.0)
"""Seconds before each retry, unless the Hub names its own."""
_LONGEST_PAUSE = 300
_TICK_SECONDS = 0.1
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_DROPPED = ("ReadError", "RemoteProtocolError")
"""A connection cut short. The library does that to all of its own when any request fails."""
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO, errno.EACCES)


class _Cancelled(BaseException):
    pass


def ask(request: Callable[[], _Answer], tick: Callable[[], None] = lambda: None) -> _Answer:
    """For a request that should be answered at once. `tick` cancels it by raising."""

    def attempt() -> _Answer:
        thread, answer = _start(request)
        if not _wait(thread, tick, _ANSWER_SECONDS):
            raise TimeoutError
        return answer.result()

    return _retrying(attempt, tick)


def fetch(repo: str, file: str, update: Callable[[float, float], None], **where: Any) -> Path:
    """Downloads a file into the cache. `update` gets (done, total), and cancels it by raising.

    It is called in this thread, since Xet's own threads swallow what is raised in them.
    """
    done = total = 0.0
    cancelled: list[threading.Thread] = []

    def note(received: float, size: float) -> None:
        nonlocal done, total
        if threading.current_thread() in cancelled:
            raise _Cancelled
        done, total = max(done, received), max(total, size)  # Xet reports through two bars

    def tick() -> None:
        update(done, total)

    def attempt() -> Path:
        request = partial(hub.hf_hub_download, repo, file, tqdm_class=silent_bar(note), **where)
        thread, path = _start(request)
        try:
            _wait(thread, tick, float("inf"))
        except BaseException:
            cancelled.append(thread)
            _wait(thread, abort_xet_session, 2)  # for it to remove its unfinished file
            raise
        tick()
        return Path(path.result())

    return _retrying(attempt, tick)


def _start(request: Callable[[], _Answer]) -> tuple[threading.Thread, Future[_Answer]]:
    """In a daemon, since most of the library's requests have no timeout and could hold up exit."""
    answer: Future[_Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(request())
        except BaseException as error:
            answer.set_exception(error)

    (thread := threading.Thread(target=run, daemon=True)).start()
    return thread, answer


def _wait(thread: threading.Thread, tick: Callable[[], None], seconds: float) -> bool:
    """Whether the thread ended in time."""
    deadline = time.monotonic() + seconds
    while thread.is_alive() and time.monotonic() < deadline:
        tick()
        thread.join(_TICK_SECONDS)
    return not thread.is_alive()


def _retrying(attempt: Callable[[], _Answer], tick: Callable[[], None]) -> _Answer:
    for pause in _PAUSES:
        try:
            return attempt()
        except errors.HfHubHTTPError as error:
            if error.response.status_code not in _PASSING_STATUSES:
                raise
            named = error.response.headers.get("Retry-After", "")
        except Exception as error:
            if type(error).__name__ not in _DROPPED:
                raise
            named = ""
        deadline = time.monotonic() + min(
            int(named) if named.isdecimal() else pause, _LONGEST_PAUSE
        )
        while time.monotonic() < deadline:
            tick()
            time.sleep(_TICK_SECONDS)
    return attempt()


@contextmanager
def explained(name: str, file: str = "") -> Iterator[None]:
    """Drops the library's error, whose text can quote a request's headers and so the token."""
    try:
        yield
    except ThinkinError:
        raise
    except Exception as error:
        # The library reports any refusal of one file as a file that is not in the cache.
        hidden = isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__
        raise _explanation(hidden or error, name, file) from None


def _explanation(error: BaseException, name: str, file: str) -> ThinkinError:
    repo = name.partition("@")[0]
    if isinstance(error, errors.GatedRepoError):
        return ThinkinError(
            f"{repo} is gated. Accept its licence at https://huggingface.co/{repo}, "
            "then run `hf auth login`."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return InputError(f"{name}: the model has no such revision. Check its name.")
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return InputError(
            f"{repo} is not a folder, an alias or a model on the Hub. Check the spelling; "
            "for a private model, run `hf auth login`."
        )
    if cause := _disk_error(error):
        return ThinkinError(
            f"Cannot store {repo} in {hub.constants.HF_HUB_CACHE}: {cause}. Make room there, or "
            "set HF_HUB_CACHE to a folder on another disk."
        )
    if status := _status(error):
        remedy = "Try again later."
        if status not in _PASSING_STATUSES:
            remedy = (
                "Check the name. For a gated model, accept its licence and run `hf auth login` "
                "with a token that may read gated repositories."
            )
        elif status == 429:
            remedy = "There were too many requests. Try again later, or after `hf auth login`."
        refused = f"{file} of {repo}" if file else repo
        return ThinkinError(f"The Hub refused {refused} (HTTP {status}). {remedy}")
    return ThinkinError(
        f"{repo} is not downloaded and the Hub cannot be reached ({type(error).__name__}). "
        "Check the network and HF_HUB_OFFLINE, or give a folder."
    )


def _disk_error(error: BaseException) -> str | None:
    if isinstance(error, OSError) and (error.filename or error.errno in _DISK_ERRORS):
        return error.strerror
    quoted = re.search(r"os error (\d+)", str(error))  # Xet has only words
    return os.strerror(int(quoted[1])) if quoted and int(quoted[1]) in _DISK_ERRORS else None


def _status(error: BaseException) -> int | None:
    if isinstance(error, errors.HfHubHTTPError):
        return error.response.status_code
    quoted = re.search(r"HTTP status \w+ error \((\d{3})", str(error))
    return int(quoted[1]) if quoted else None

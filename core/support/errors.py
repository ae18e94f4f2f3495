"""Words any exception for the user."""

import re

from thinkin.core.support.text import printable
from thinkin.data.errors import ThinkinError

_HUB_TOKEN = re.compile(r"\bhf_[A-Za-z0-9_.-]*[A-Za-z0-9]{20,}|(?<=Bearer )\S+")


def safe_message(text: str) -> str:
    """With no terminal escape and no Hub token."""
    return printable(_HUB_TOKEN.sub("(hidden)", text), keep_newlines=True)


def describe(error: BaseException) -> str:
    if isinstance(error, ThinkinError):
        return safe_message(str(error))
    if isinstance(error, OSError) and error.strerror:
        return safe_message(f"{error.filename or 'Cannot write'}: {error.strerror}.")
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return safe_message(f"{type(error).__name__}: {cause}. Run with --debug for the traceback.")

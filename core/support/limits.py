"""The stated limits on input, and their checks."""

from thinkin.data.errors import InputError

MAX_PROMPT_CHARACTERS = 1_000_000
MAX_PROMPT_TOKENS = 32_768
MAX_TOP_K = 100
MAX_PINS = 16
MAX_WORD_CHARACTERS = 200
MAX_SYNONYMS = 500
MAX_RESULT_BYTES = 2_000_000_000


def check_text(text: str, what: str, limit: int) -> None:
    if not isinstance(text, str):
        raise InputError(f"The {what} must be text, not {type(text).__name__}.")
    if len(text) > limit:
        raise InputError(
            f"The {what} has {len(text):,} characters and the limit is {limit:,}. Shorten it."
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"The {what} is not valid UTF-8 at character {error.start + 1}. Convert it to UTF-8."
        ) from error

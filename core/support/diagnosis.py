"""One line of `thinkin doctor`'s report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnosis:
    section: str
    text: str
    remedy: str = ""
    """Empty where nothing is wrong."""

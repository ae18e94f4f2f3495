"""The paper's five experiments."""

import msgspec

from thinkin.core.results import Grid, StudyRun


class Experiment(msgspec.Struct):
    id: str
    title: str
    claim: str
    """What the paper found."""
    grids: list[Grid] = []
    studies: list[StudyRun] = []

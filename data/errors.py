"""The errors that are shown to users as one plain message."""


class ThinkinError(Exception):
    """A failure whose message names its cause and its remedy."""

    exit_status = 1


class InputError(ThinkinError, ValueError):
    """Something that the user typed or passed in is wrong."""

    exit_status = 2

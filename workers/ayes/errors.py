"""Faults that the user can mend. The command line prints them as one line, with no traceback."""


class AyesError(Exception):
    """The message names the cause and, where there is one, the fix."""

    exit_code = 1


class SetupError(AyesError):
    """Wrong settings, topics, port or folder: trying again cannot help."""

    exit_code = 2

"""Exit statuses, and the errors that end a command with a plain message."""

from enum import IntEnum


class Exit(IntEnum):
    CLEAN = 0
    FINDINGS = 1
    USAGE = 2
    INCOMPLETE = 3


class ApitestError(Exception):
    exit_status: Exit


class UsageError(ApitestError):
    """Bad usage or unusable input."""

    exit_status = Exit.USAGE


class IncompleteError(ApitestError):
    """The work was asked for properly, but could not be finished."""

    exit_status = Exit.INCOMPLETE

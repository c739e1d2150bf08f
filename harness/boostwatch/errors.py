"""The exit codes, and the errors that end a command with one."""

from enum import IntEnum

from boostwatch.redacting import without_secrets


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    BAD_INPUT = 2
    NOT_MEASURED = 3
    INTERRUPTED = 130


class BoostwatchError(Exception):
    """An error whose message is all that the user needs."""

    exit_code: Exit

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))  # it goes to logs, reports and results


class BadInputError(BoostwatchError):
    exit_code = Exit.BAD_INPUT


class CannotMeasureError(BoostwatchError):
    exit_code = Exit.NOT_MEASURED

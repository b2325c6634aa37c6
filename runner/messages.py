"""What every layer may say to the user: a refusal or a notice."""

from dataclasses import dataclass


class InputError(ValueError):
    """Bad configuration or data. The message gives the cause and the cure; exit status 2."""


class JobError(RuntimeError):
    """A sound job that could not finish (a failed fit, a full disk); exit status 1."""


@dataclass(frozen=True)
class Notice:
    """Something that the user should know about a job that still runs."""

    code: str
    message: str

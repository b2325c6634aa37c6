"""What every layer may say to the user: a refusal or a notice."""

from dataclasses import dataclass
from typing import Self

WITHHELD = "[withheld]"


@dataclass(frozen=True)
class Private:
    """A cell of the user's table, or a library's text that may quote one."""

    value: object


class Message(str):
    """Text that carries its cell values apart from its words.

    As a string it is the whole text, for the terminal and the job's own record. `public` is what
    may leave the machine. To put one message into another, pass it, or its error, as a part.
    """

    public: str

    def __new__(cls, *parts: "str | Private | BaseException") -> Self:
        whole = (str(part.value if isinstance(part, Private) else part) for part in parts)
        message = super().__new__(cls, "".join(whole))
        message.public = "".join(map(public_text, parts))
        return message


def public_text(part: "str | Private | BaseException") -> str:
    """The text without cell values. Of an error that is not ours, only the kind is safe."""
    if isinstance(part, InputError | JobError):
        return "".join(public_text(text) for text in part.args[:1])
    if isinstance(part, BaseException):
        return type(part).__name__
    return WITHHELD if isinstance(part, Private) else getattr(part, "public", part)


class InputError(ValueError):
    """Bad configuration or data. The message gives the cause and the cure; exit status 2."""


class JobError(RuntimeError):
    """A sound job that could not finish (a failed fit, a full disk); exit status 1."""


@dataclass(frozen=True)
class Notice:
    """Something that the user should know about a job that still runs."""

    code: str
    message: str  # a `Message` if it quotes cells

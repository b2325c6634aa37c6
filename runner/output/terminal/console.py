"""Printing that shows no secret, and that no closed pipe can turn into a lost job."""

import os
import sys
from typing import TextIO

from runner.config.secrets import redact
from runner.output.results.text import harmless


def say(text: str) -> None:
    _write(text, sys.stdout)


def complain(text: str) -> None:
    _write(text.rstrip(), sys.stderr)


def warn(line: str) -> None:
    """For one line that may hold the user's own text."""
    complain(harmless(line))


def _write(text: str, stream: TextIO) -> None:
    try:
        print(redact(text), file=stream, flush=True)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

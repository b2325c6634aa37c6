"""How a job is to be recorded. Kept in its folder, so that a later attempt finds the same run."""

import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from runner.messages import InputError
from runner.output.store.files import TICKET, read_json, write_json
from runner.output.tracking.destination import DEFAULT_STORE, Destination

Inputs = list[list[Any]]  # a model's columns: each one's label in the source, and its type

_CURE = "Delete that file, and name the job's folder to `sync`."


@dataclass(frozen=True)
class Ticket:
    destination: Destination
    name: str
    sweep_id: str | None = None
    predictions: bool = False
    model_inputs: Inputs | None = None  # None: no model is logged
    register: str | None = None  # the model's name in the registry
    job_id: str = field(default_factory=lambda: uuid4().hex)
    started: int = field(default_factory=lambda: time.time_ns() // 1_000_000)


def read_ticket(directory: Path | None) -> Ticket | None:
    """The folder's ticket, with a SQLite store where it is now. Raises InputError if damaged."""
    if directory is None or not (directory / TICKET).exists():
        return None
    stored = read_json(directory / TICKET, _CURE)
    try:
        destination = Destination(**stored["destination"] | {"named": False})
        known = {each.name: stored[each.name] for each in fields(Ticket) if each.name in stored}
        destination = _followed(destination, directory, stored.get("store_from_here"))
        return replace(Ticket(**known), destination=destination)
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{directory / TICKET} is damaged. {_CURE}") from None


def write_ticket(directory: Path | None, ticket: Ticket) -> None:
    if directory is None:
        return
    stored = asdict(ticket)
    del stored["destination"]["named"]  # which holds for one command only
    if file := ticket.destination.file:
        with suppress(ValueError):  # on another Windows drive
            stored["store_from_here"] = os.path.relpath(file, directory)
    write_json(directory / TICKET, stored)


def _followed(destination: Destination, directory: Path, relative: str | None) -> Destination:
    """The store that moved along with the job's folder, else the one that stayed behind."""
    if (file := destination.file) is None:
        return destination
    was_default = file.match(DEFAULT_STORE.as_posix())
    if relative:
        moved = [Path(os.path.normpath(directory / relative))]
    else:  # the first release kept no relative path
        moved = [parent / DEFAULT_STORE for parent in directory.parents if was_default]
    if found := next((each for each in (*moved, file) if each.exists()), None):
        return destination.at(found)
    # No store was made yet. That is no reason to bring back a folder that is gone.
    if file.parent.exists():
        return destination
    return destination.at(DEFAULT_STORE.absolute() if was_default or not moved else moved[0])

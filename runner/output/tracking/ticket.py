"""How a job is to be recorded. Kept in its folder, so that a later attempt finds the same run."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from runner.output.store.files import TICKET, write_json
from runner.output.tracking.destination import Destination

Inputs = list[list[Any]]  # a model's columns: each one's label in the source, and its type


@dataclass(frozen=True)
class Ticket:
    destination: Destination
    name: str
    sweep_id: str | None = None
    predictions: bool = False
    model_inputs: Inputs | None = None  # None: no model is logged
    leader: bool = False
    job_id: str = field(default_factory=lambda: uuid4().hex)
    started: int = field(default_factory=lambda: time.time_ns() // 1_000_000)


def read_ticket(directory: Path | None) -> Ticket | None:
    if directory is None or not (directory / TICKET).exists():
        return None
    fields = json.loads((directory / TICKET).read_bytes())
    return Ticket(**fields | {"destination": Destination(**fields["destination"])})


def write_ticket(directory: Path | None, ticket: Ticket) -> None:
    if directory is not None:
        write_json(directory / TICKET, asdict(ticket))

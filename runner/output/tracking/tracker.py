"""A job's dealings with MLflow. A fault on MLflow's side never costs the job its results."""

import hashlib
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from runner.config.schema import JobConfig
from runner.config.secrets import redact
from runner.config.study import as_study
from runner.job import Job
from runner.messages import InputError, JobError, Notice
from runner.output.results.record import JobRecord
from runner.output.results.summary import plain
from runner.output.tracking import helper
from runner.output.tracking.client import connected, find_experiment
from runner.output.tracking.content import params, run_name
from runner.output.tracking.delivery import deliver
from runner.output.tracking.destination import (
    Destination,
    find_destination,
    peek_stage,
    refuse_deleted,
)
from runner.output.tracking.model import model_inputs
from runner.output.tracking.runs import make_store, send_failure
from runner.output.tracking.ticket import Ticket, read_ticket, write_ticket

_RETRY_AFTER = 60  # seconds for which a fault is taken to last

# By sweep, so that its jobs do not each wait for the same silent server.
_faults: dict[str, tuple[float, str]] = {}


class Tracker:
    """Records one job as one run. Under ``tracking=none`` it does nothing.

    `name` is the run's name. `failed` says that results did not reach MLflow.
    """

    def __init__(
        self, config: JobConfig, sweep_id: str | None = None, name: str | None = None
    ) -> None:
        self.failed = False
        self._config = config
        self._ticket: Ticket | None = None
        self._fault: tuple[float, str] | None = _faults.get(sweep_id or "")
        self._name = name
        self._watched = False
        tracking = config.tracking
        if tracking.name == "mlflow":
            destination = find_destination(tracking.uri, tracking.experiment)
            name = name or self._default_name((config.dataset.path or Path()).name)
            self._ticket = Ticket(destination, name, sweep_id, tracking.predictions)

    @contextmanager
    def watching(self, job: Job) -> Iterator[None]:
        """Check the destination before the work starts, and record a failure of the work."""
        if self._ticket is not None:
            inputs = model_inputs(job.dataset) if job.config.tracking.model else None
            name = self._name or self._default_name(job.dataset.name)
            ticket = replace(self._ticket, name=name, model_inputs=inputs)
            self._ticket = _kept_in(job.config.output_dir, ticket)
            self._watched = True
            self._check(self._ticket)
            if (place := self._ticket.destination).file and not place.file.exists():
                helper.head_start(make_store, place)
        try:
            yield
        except Exception as error:
            self._send_failure(error)
            raise

    def send(self, result: JobRecord) -> JobRecord:
        """The result with its run noted, or with a notice that says why it has none."""
        if self._ticket is None:
            return result
        if not self._known_fault():
            with self._noting_faults(self._ticket):
                return deliver(self._ticket, result)[0]
        self.failed = True
        cure = "; `python -m runner sync` sends them later" if result.directory else ""
        message = f"The results did not reach MLflow{cure}. {self._known_fault()}"
        return result.with_notices(Notice("not_tracked", message))

    def mark_failed(self, error: BaseException | str) -> None:
        """Record a job that failed before `watching` began. After that it does nothing."""
        if self._ticket is not None and not self._watched:
            place = f"{self._ticket.sweep_id} {self._ticket.name} {self._config.output_dir}"
            job_id = hashlib.sha256(place.encode()).hexdigest()[:32]  # the same when it fails again
            self._ticket = replace(self._ticket, job_id=job_id)
            self._send_failure(error)

    def _default_name(self, data: str) -> str:
        return run_name(data, as_study(self._config), self._config.typed)

    def _check(self, ticket: Ticket) -> None:
        if self._known_fault():
            return
        with self._noting_faults(ticket, but=InputError):
            check(ticket.destination)
        if fault := self._known_fault():
            print(f"{fault} The job runs all the same.", file=sys.stderr, flush=True)

    def _send_failure(self, error: BaseException | str) -> None:
        if self._ticket is not None and not self._known_fault():
            reason = str(error) if isinstance(error, InputError | JobError | str) else repr(error)
            with self._noting_faults(self._ticket):
                send_failure(self._ticket, params(plain(as_study(self._config))), reason)

    def _known_fault(self) -> str | None:
        recent = self._fault and time.monotonic() - self._fault[0] < _RETRY_AFTER
        return self._fault[1] if self._fault and recent else None

    @contextmanager
    def _noting_faults(
        self, ticket: Ticket, but: type[Exception] | tuple[()] = ()
    ) -> Iterator[None]:
        try:
            yield
        except but:
            raise
        except Exception as error:  # MLflow passes on whatever its stores and drivers raise
            self._fault = (time.monotonic(), explain(ticket.destination, error))
            if ticket.sweep_id:
                _faults[ticket.sweep_id] = self._fault


def check(destination: Destination) -> None:
    """Raise within seconds if runs cannot go there."""
    if stage := peek_stage(destination):
        refuse_deleted(destination, stage)
    else:
        with connected(destination) as client:
            find_experiment(client, destination)


def explain(destination: Destination, error: Exception) -> str:
    reason = redact(str(error)).partition("\n")[0][:300].rstrip(".") or type(error).__name__
    return f"MLflow at {destination.file or destination.uri} is not available: {reason}."


def _kept_in(directory: Path | None, ticket: Ticket) -> Ticket:
    """A job that is taken up again keeps its identity, and so its run."""
    earlier = read_ticket(directory)
    if earlier is not None:
        kept = {key: getattr(earlier, key) for key in ("job_id", "started", "leader")}
        ticket = replace(ticket, **kept)
    if ticket != earlier:
        write_ticket(directory, ticket)
    return ticket

"""First contact with a destination, before any fitting, and the words for a fault of MLflow's."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from runner.config.secrets import redact_foreign
from runner.messages import InputError, JobError, Message, Private
from runner.output.tracking import helper
from runner.output.tracking.client import TIMEOUT, connected, find_experiment, refuse_deleted
from runner.output.tracking.destination import Destination, has_credentials

PATIENCE = 3  # seconds for a server's first answer, unless MLFLOW_HTTP_REQUEST_TIMEOUT is set
RECHECK_SECONDS = 60  # for which a destination that did not answer is left alone


class Unavailable(JobError):
    """A fault on MLflow's side, with its explanation."""


class Checks:
    """What is known of each destination, so that many jobs do not each wait for a silent server."""

    def __init__(self) -> None:
        self._known: dict[Destination, tuple[float, Message | None]] = {}

    def require(self, destination: Destination) -> None:
        """Raise `Unavailable` if runs cannot go there now, and `InputError` if they never will."""
        since, fault = self._known.get(destination, (None, None))
        if since is None or (fault and time.monotonic() - since > RECHECK_SECONDS):
            try:
                _check(destination)
                fault = None
            except InputError:
                raise
            except Exception as error:
                fault = explain(destination, error)
            self._known[destination] = time.monotonic(), fault
        if fault:
            raise Unavailable(fault)

    @contextmanager
    def using(self, destination: Destination) -> Iterator[None]:
        """Any error in the block becomes `Unavailable`, and has the destination checked again."""
        try:
            yield
        except Unavailable:
            raise
        except Exception as error:  # MLflow passes on whatever its stores and drivers raise
            self._known.pop(destination, None)
            raise Unavailable(explain(destination, error)) from None


def _check(destination: Destination) -> None:
    if destination.file and (destination.is_default or not destination.file.exists()):
        refuse_deleted(destination, _stage_in_file(destination, destination.file))
        helper.head_start(_ask_mlflow, destination)
    elif destination.is_server and (stage := _stage_on_server(destination)):
        refuse_deleted(destination, stage)
    else:
        helper.call(_ask_mlflow, destination)


def explain(destination: Destination, error: Exception) -> Message:
    """One or two sentences, without secrets."""
    if isinstance(error, InputError | Unavailable):
        return Message(error)
    reason = redact_foreign(str(error)).strip().partition("\n")[0][:300].rstrip(".")
    cure = ""
    if not destination.file and not destination.gets_credentials and has_credentials():
        cure = (
            " Only a file names it, so it got no credentials from the environment. If it should, "
            f"add tracking.uri={destination} to the command."
        )
    cause = Private(reason or type(error).__name__)
    return Message(f"MLflow at {destination} is not available: ", cause, f".{cure}")


def _ask_mlflow(destination: Destination) -> None:
    with connected(destination) as client:
        find_experiment(client, destination)


def _stage_in_file(destination: Destination, file: Path) -> str:
    """MLflow's own call would hold up every job's scores by the two seconds of its import."""
    column = "experiment_id" if destination.experiment_id else "name"
    query = f"SELECT lifecycle_stage FROM experiments WHERE {column} = ?"
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as store,
    ):
        rows = store.execute(query, [destination.experiment_id or destination.experiment])
        return next(rows, ["absent"])[0]
    return "unknown"


def _stage_on_server(destination: Destination) -> str | None:
    """None if only MLflow can tell, as with its own sign-in. Raises OSError for a dead server."""
    import requests

    route, query = "get-by-name", {"experiment_name": destination.experiment}
    if destination.experiment_id:
        route, query = "get", {"experiment_id": destination.experiment_id}
    address = f"{destination.connection_uri().rstrip('/')}/api/2.0/mlflow/experiments/{route}"
    patience = float(os.environ.get(TIMEOUT) or PATIENCE)
    try:
        answer = requests.get(address, params=query, timeout=patience)
    except requests.exceptions.SSLError:  # MLflow has its own settings for certificates
        return None
    except requests.Timeout:
        raise TimeoutError(f"no answer within {patience:g} seconds ({TIMEOUT})") from None
    except requests.ConnectionError:
        raise ConnectionError("no connection") from None
    if answer.status_code == requests.codes.too_many_requests or "Retry-After" in answer.headers:
        return "unknown"  # it is there, and can take its rest while the job runs
    if answer.status_code >= requests.codes.server_error:
        raise ConnectionError(f"it answers with status {answer.status_code}")
    with suppress(ValueError, LookupError, TypeError):
        body = answer.json()
        if answer.ok:
            return body["experiment"]["lifecycle_stage"]
        return "absent" if body["error_code"] == "RESOURCE_DOES_NOT_EXIST" else None
    return None

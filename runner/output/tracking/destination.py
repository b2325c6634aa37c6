"""Where runs go, and what can be learnt about that place without importing MLflow."""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from runner.config.secrets import redact, with_credentials
from runner.messages import InputError

DEFAULT_STORE = Path("outputs", "mlflow.db")
DEFAULT_EXPERIMENT = "cv-runner"
UI_PORT = 5000
PATIENCE = 3  # seconds for a server to answer before a job starts
_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Destination:
    uri: str  # without credentials; a SQLite path in it is absolute and unquoted
    experiment: str
    experiment_id: str | None = None  # wins over the name

    @property
    def file(self) -> Path | None:
        return Path(self.uri.removeprefix(_SQLITE)) if self.uri.startswith(_SQLITE) else None

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def site(self) -> str:
        """Where a browser finds the UI: the server itself, or what `ui` starts."""
        return self.uri.rstrip("/") if self.is_server else f"http://127.0.0.1:{UI_PORT}"

    def uri_with_credentials(self) -> str:
        exported = os.environ.get("MLFLOW_TRACKING_URI", "")
        known = with_credentials(self.uri)
        return exported if known == self.uri == redact(exported) else known


def find_destination(uri: str | None = None, experiment: str | None = None) -> Destination:
    """The settings, else MLflow's environment variables, else SQLite under outputs/."""
    exported = os.environ.get("MLFLOW_TRACKING_URI")
    elsewhere = uri and exported and redact(uri) != redact(exported)  # an id is one store's own
    uri = _normalized(uri or exported or str(DEFAULT_STORE))
    if name := experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME"):
        return Destination(uri, name)
    by_id = None if elsewhere else os.environ.get("MLFLOW_EXPERIMENT_ID") or None
    return Destination(uri, DEFAULT_EXPERIMENT, by_id)


def _normalized(uri: str) -> str:
    if uri.startswith(_SQLITE):
        return f"{_SQLITE}{Path(unquote(uri.removeprefix(_SQLITE))).expanduser().absolute()}"
    if "://" not in uri and uri.endswith((".db", ".sqlite", ".sqlite3")):
        return f"{_SQLITE}{Path(uri).expanduser().absolute()}"
    is_folder = uri.startswith("file:") or ("://" not in uri and uri != "databricks")
    if is_folder and not os.environ.get("MLFLOW_ALLOW_FILE_STORE"):
        raise InputError(
            "The tracking URI names neither a database nor a server. "
            "Use tracking.uri=sqlite:///PATH/mlflow.db or tracking.uri=http://HOST:PORT."
        )
    return redact(uri)


def peek_stage(destination: Destination) -> str | None:
    """The experiment's stage: "active", "deleted" or "absent". None if only MLflow can tell.

    Raises OSError for a server that is down, silent or failing.
    """
    if destination.file:
        return _stage_in_file(destination, destination.file)
    return _stage_on_server(destination) if destination.is_server else None


def _stage_in_file(destination: Destination, file: Path) -> str | None:
    if not file.exists():
        return "absent"
    column = "experiment_id" if destination.experiment_id else "name"
    query = f"SELECT lifecycle_stage FROM experiments WHERE {column} = ?"
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as store:
            row = store.execute(query, [destination.experiment_id or destination.experiment])
            return next(row, ["absent"])[0]
    except sqlite3.Error:
        return None


def _stage_on_server(destination: Destination) -> str | None:
    import requests

    route, query = "get-by-name", {"experiment_name": destination.experiment}
    if destination.experiment_id:
        route, query = "get", {"experiment_id": destination.experiment_id}
    address = f"{destination.uri_with_credentials().rstrip('/')}/api/2.0/mlflow/experiments/{route}"
    try:
        answer = requests.get(address, params=query, timeout=PATIENCE)
    except requests.exceptions.SSLError:  # MLflow has its own settings for certificates
        return None
    except requests.Timeout:
        raise TimeoutError(f"no answer within {PATIENCE} seconds") from None
    except requests.ConnectionError:
        raise ConnectionError("no connection") from None
    if answer.status_code >= 500:
        raise ConnectionError(f"it answers with status {answer.status_code}")
    if "RESOURCE_DOES_NOT_EXIST" in answer.text:
        return "absent"
    return (
        answer.json()["experiment"]["lifecycle_stage"] if "lifecycle_stage" in answer.text else None
    )


def refuse_deleted(destination: Destination, stage: str) -> None:
    if stage == "deleted":
        name = destination.experiment_id or destination.experiment
        raise InputError(
            f"The MLflow experiment {name!r} was deleted, and MLflow keeps its name reserved. "
            "Restore it with `mlflow experiments restore`, or set another tracking.experiment."
        )

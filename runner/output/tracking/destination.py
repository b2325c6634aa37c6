"""Where runs go, and whether the environment's credentials may go there too."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from runner.config.schema import JobConfig
from runner.config.secrets import PASSWORD_VARIABLES, redact, with_credentials
from runner.messages import InputError
from runner.output.results import text

DEFAULT_STORE = Path("outputs", "mlflow.db")
DEFAULT_EXPERIMENT = "cv-runner"
# Each of these has MLflow sign in, in one way or another, at whichever server it talks to.
CREDENTIAL_VARIABLES = (
    *PASSWORD_VARIABLES,
    *("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_AUTH", "MLFLOW_TRACKING_AWS_SIGV4"),
    "MLFLOW_TRACKING_CLIENT_CERT_PATH",
)
_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Destination:
    """A store or a server, and an experiment in it."""

    uri: str  # without credentials; a SQLite path in it is absolute and unquoted
    experiment: str = DEFAULT_EXPERIMENT
    experiment_id: str | None = None  # wins over the name
    query: str = ""  # a SQLite store's options, such as timeout=30
    named: bool = field(default=False, compare=False)  # on the command line, and not by a file

    def __str__(self) -> str:
        return text.shortened(self.file) if self.file else self.uri

    @property
    def file(self) -> Path | None:
        return Path(self.uri.removeprefix(_SQLITE)) if self.uri.startswith(_SQLITE) else None

    @property
    def is_default(self) -> bool:
        """Whether this is the store that we make and keep up. A link leads to someone else's."""
        return self.file == DEFAULT_STORE.absolute() and not DEFAULT_STORE.is_symlink()

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def is_databricks(self) -> bool:
        return self.uri.partition(":")[0] == "databricks"

    @property
    def is_database(self) -> bool:
        dialect = self.uri.partition(":")[0].partition("+")[0]
        return dialect in ("sqlite", "postgresql", "mysql", "mssql")

    @property
    def experiment_name(self) -> str:
        """Databricks takes only a path in its workspace."""
        is_bare = self.is_databricks and not self.experiment.startswith("/")
        return f"/Shared/{self.experiment}" if is_bare else self.experiment

    @property
    def gets_credentials(self) -> bool:
        """A study or a job folder may come from anyone, so naming a server there is not enough."""
        return self.named or self.is_databricks or _is_exported(self.uri)

    @property
    def artifacts(self) -> Path:
        """Where a database's new experiments keep their artifacts."""
        return (self.file or DEFAULT_STORE.absolute()).with_name("mlartifacts")

    def at(self, file: Path) -> "Destination":
        return replace(self, uri=f"{_SQLITE}{file}")

    def connection_uri(self) -> str:
        """The URI for MLflow, with the credentials that the user gave in it."""
        if self.file:
            from sqlalchemy import URL

            uri = URL.create("sqlite", database=str(self.file)).render_as_string()
            return f"{uri}?{self.query}" if self.query else uri
        uri = with_credentials(self.uri)
        if uri == self.uri and _is_exported(uri):
            uri = os.environ["MLFLOW_TRACKING_URI"]
        if self.is_server and "?" in uri.rpartition("@")[2]:  # MLflow would append its routes
            uri = uri.rpartition("?")[0]
        return uri


def destination_of(config: JobConfig) -> Destination:
    named = "tracking.uri" in config.given
    return find_destination(config.tracking.uri, config.tracking.experiment, named)


def find_destination(
    uri: str | None = None, experiment: str | None = None, named: bool = False
) -> Destination:
    """The settings, else MLflow's environment variables, else SQLite under outputs/.

    `named` says that `uri` comes from the command line.
    """
    exported = os.environ.get("MLFLOW_TRACKING_URI")
    store = replace(_store(uri or exported or str(DEFAULT_STORE)), named=named and bool(uri))
    if name := experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME"):
        return replace(store, experiment=name)
    if uri and exported and not _is_exported(uri):  # an id is one store's own
        return store
    return replace(store, experiment_id=os.environ.get("MLFLOW_EXPERIMENT_ID") or None)


def describe(config: JobConfig) -> str:
    """For `plan`: where the job's run would go, and what would go with it."""
    tracking = config.tracking
    if tracking.name == "none":
        return "\n".join(text.field("MLflow", "nothing is sent"))
    destination = destination_of(config)
    sent = ["settings", "scores", "column names", "class labels"]
    sent += ["the report"] * config.report + ["each row's prediction"] * tracking.predictions
    sent += ["the model, which may hold training rows"] * logs_model(config)
    experiment = destination.experiment_id or destination.experiment_name
    lines = [f"{destination}, experiment {experiment}", f"gets {', '.join(sent)}"]
    if not destination.file and has_credentials():
        lines.append(
            "gets the credentials in the environment"
            if destination.gets_credentials
            else "gets no credentials from the environment, since only a file names it"
        )
    return "\n".join(text.fields("MLflow", lines))


def logs_model(config: JobConfig) -> bool:
    return config.tracking.model or bool(config.tracking.register)


def has_credentials() -> bool:
    return any(map(os.environ.get, CREDENTIAL_VARIABLES)) or has_credentials_file()


def has_credentials_file() -> bool:
    return os.path.exists(os.path.expanduser("~/.mlflow/credentials"))  # noqa: PTH110, PTH111


def _is_exported(uri: str) -> bool:
    exported = os.environ.get("MLFLOW_TRACKING_URI", "")
    return redact(uri).rstrip("/") == redact(exported).rstrip("/")


def _store(uri: str) -> Destination:
    if uri.startswith(_SQLITE):
        path, _, query = redact(uri.replace(" ", "%20")).removeprefix(_SQLITE).partition("?")
        return Destination(_SQLITE, query=query).at(Path(unquote(path)).expanduser().absolute())
    if "://" not in uri and uri.endswith((".db", ".sqlite", ".sqlite3")):
        return Destination(_SQLITE).at(Path(uri).expanduser().absolute())
    is_folder = uri.startswith("file:") or ("://" not in uri and uri != "databricks")
    if is_folder and not os.environ.get("MLFLOW_ALLOW_FILE_STORE"):
        raise InputError(
            "The tracking URI names neither a database nor a server. "
            "Use tracking.uri=sqlite:///PATH/mlflow.db or tracking.uri=http://HOST:PORT."
        )
    return Destination(redact(uri))

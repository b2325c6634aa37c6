"""Getting a database ready for MLflow, which would migrate any older one as it opens it."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from tempfile import gettempdir
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from runner.messages import InputError
from runner.output.results.text import command_line, shortened
from runner.output.store.files import PARTIAL, explaining_faults, flush
from runner.output.terminal.console import warn
from runner.output.tracking.destination import Destination

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from sqlalchemy import Engine

_EMPTY = "empty"  # in place of a schema revision


def prepare(destination: Destination) -> None:
    """Make the store if there is none, and upgrade our own. Refuse any other that is not current.

    Raises
    ------
    InputError
        If MLflow could use the database only by changing its schema.
    """
    from filelock import FileLock

    revision = _revision(destination)
    if revision == _revisions()[0]:
        return
    if destination.file and revision != _EMPTY and not destination.is_default:
        raise _refusal(destination, revision)  # before a lock file is left in its folder
    lock = _lock_file(destination)
    with explaining_faults(destination.file or lock):
        lock.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(lock).acquire()
    with held:
        revision = _revision(destination)  # another job may have been at it
        if revision == _EMPTY:
            _create(destination)
        elif revision in _revisions()[1:] and destination.is_default and destination.file:
            _upgrade(destination, destination.file, revision)
        elif revision != _revisions()[0]:
            raise _refusal(destination, revision)


def follow_move(client: "MlflowClient", destination: Destination) -> None:
    """Point a SQLite store that was moved or copied at the artifacts beside it.

    MLflow records their place as an absolute path, and has no call that changes it.
    """
    from mlflow.entities import ViewType

    beside = destination.artifacts
    places = {each.artifact_location for each in client.search_experiments(ViewType.ALL)}
    for place in places - {beside.as_uri()}:
        old = Path(url2pathname(urlsplit(place).path))
        if not place.startswith("file:") or old.name != beside.name:
            continue  # not ours: MLflow's own places end in the experiment's id
        if not old.exists() or any((beside / run.name).exists() for run in old.iterdir()):
            _replace_prefix(destination, place, beside.as_uri())


def _replace_prefix(destination: Destination, old: str, new: str) -> None:
    from sqlalchemy import String, column, func, table, update

    columns = [
        *(("experiments", "artifact_location"), ("runs", "artifact_uri")),
        *(("model_versions", "source"), ("model_versions", "storage_location")),
        ("logged_models", "artifact_location"),
    ]
    with _engine(destination).begin() as connection:
        for name, key in columns:
            place = column(key, String)
            inside = (place + "/").startswith(f"{old}/", autoescape=True)
            moved = {key: func.replace(place, old, new)}
            connection.execute(update(table(name, place)).where(inside).values(moved))


def _engine(destination: Destination) -> "Engine":
    from sqlalchemy import NullPool, create_engine

    try:
        return create_engine(destination.connection_uri(), poolclass=NullPool)
    except ImportError as error:
        wanted = "'cv-runner[postgres]'" if error.name == "psycopg" else "it"
        raise InputError(
            f"{destination} needs the database driver {error.name}. Install {wanted} with pip."
        ) from None


def _revision(destination: Destination) -> str | None:
    """None for a database whose tables are some other program's."""
    from alembic.migration import MigrationContext
    from sqlalchemy import inspect

    if destination.file and not destination.file.exists():
        return _EMPTY
    with _engine(destination).connect() as connection:
        tables = inspect(connection).get_table_names()
        if not tables:
            return _EMPTY
        is_mlflows = "experiments" in tables
        return MigrationContext.configure(connection).get_current_revision() if is_mlflows else None


@cache
def _revisions() -> list[str]:
    """Those that the installed MLflow knows, the current one first."""
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(resources.files("mlflow") / "store" / "db_migrations"))
    return [script.revision for script in scripts.walk_revisions()]


def _refusal(destination: Destination, revision: str | None) -> InputError:
    ours = f"MLflow {metadata.version('mlflow')}"
    if revision is None:
        return InputError(
            f"{destination} holds tables that are not an MLflow store's, and was left as it is. "
            "Name an empty database or an MLflow store."
        )
    if revision not in _revisions():
        return InputError(
            f"The store {destination} is from a later release than {ours}, and was left as it is. "
            "Upgrade MLflow, or name a server that serves this store."
        )
    uri = destination.connection_uri() if destination.file else destination.uri
    return InputError(
        f"The store {destination} is from an earlier release than {ours}, and was left as it is. "
        "Name a server that serves this store. Or, if all its users can move to this release, "
        f"back it up and run: {command_line(['mlflow', 'db', 'upgrade', uri])}"
    )


def _lock_file(destination: Destination) -> Path:
    if file := destination.file:
        return file.with_name(f".{file.name}.lock")
    name = hashlib.sha256(f"{Path.home()} {destination.uri}".encode()).hexdigest()[:16]
    return Path(gettempdir(), f"cv-runner-{name}.lock")


def _create(destination: Destination) -> None:
    """A file is made under another name: MLflow's migrations do not survive a kill."""
    if not (file := destination.file):
        _open(destination)
        return
    partial = _partial_beside(file)
    with _without_syncing():
        _open(destination.at(partial))
    with explaining_faults(file):
        flush(partial)
        partial.replace(file)
    _open(destination)  # MLflow keeps connections by path, perhaps to a store since deleted


@contextmanager
def _without_syncing() -> Iterator[None]:
    """Spare the migrations hundreds of waits for the disk. The file is flushed at the end."""
    from sqlalchemy import Engine, event

    def relax(connection: Any, _: object) -> None:
        if isinstance(connection, sqlite3.Connection) and threading.get_ident() == thread:
            connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

    thread = threading.get_ident()
    event.listen(Engine, "connect", relax)
    try:
        yield
    finally:
        event.remove(Engine, "connect", relax)


def _upgrade(destination: Destination, file: Path, revision: str) -> None:
    """Migrate a copy, and write it back in one transaction."""
    from mlflow.db import upgrade

    backup, partial = file.with_name(f"{file.name}.{revision}.backup"), _partial_beside(file)
    _copy(file, backup)
    _copy(file, partial)
    upgrade.main([destination.at(partial).connection_uri()], standalone_mode=False)
    _copy(partial, file)
    with suppress(OSError):  # Windows keeps a file that MLflow still has open
        partial.unlink()
    warn(
        f"Upgraded {destination} for this release of MLflow. "
        f"The store as it was is in {shortened(backup)}."
    )


def _copy(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def _partial_beside(file: Path) -> Path:
    prefix = f"{PARTIAL}store-{hashlib.sha256(os.fsencode(file.name)).hexdigest()[:8]}-"
    for leftover in file.parent.glob(f"{prefix}*"):
        with suppress(OSError):
            leftover.unlink()
    return file.with_name(prefix + os.urandom(8).hex())


def _open(destination: Destination) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    store: Any = SqlAlchemyStore(destination.connection_uri(), destination.artifacts.as_uri())
    store.engine.dispose()

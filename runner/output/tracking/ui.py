"""MLflow's own UI, started over the store that runs go to."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO

from runner.config.secrets import redact
from runner.messages import InputError, JobError
from runner.output.tracking import view
from runner.output.tracking.client import connected, settings, store_uri
from runner.output.tracking.destination import UI_PORT, Destination, find_destination
from runner.output.tracking.tracker import explain

_HOST = "127.0.0.1"


def serve(uri: str | None = None, experiment: str | None = None, port: int | None = None) -> None:
    """Print the link that shows the runs, and serve it until interrupted. A server needs no UI."""
    destination = find_destination(uri, experiment)
    if destination.file and not destination.file.exists():
        raise InputError(
            f"There are no runs yet: {destination.file} does not exist. "
            "Run a job first, or name the store with tracking.uri."
        )
    if destination.is_server:
        print(_links(destination, destination.site, experiment))
        return
    port = _free_port(port)
    with TemporaryFile("w+") as log:
        server = _start(destination, port, log)
        try:
            print("Starting MLflow's UI ...", file=sys.stderr, flush=True)
            links = _links(destination, f"http://{_HOST}:{port}", experiment)
            if _comes_up(server, port):
                print(f"{links}\nCtrl-C stops the UI.", flush=True)
            server.wait()
        finally:
            _stop(server)
        log.seek(0)
        raise JobError(f"MLflow's UI stopped:\n{redact(log.read()[-2000:])}")


def _links(destination: Destination, site: str, named: str | None) -> str:
    """To the experiment that runs go to; if there is none such, to the one made last."""
    try:
        with connected(destination) as client:
            found = client.search_experiments(order_by=["creation_time DESC"])
    except Exception as error:
        raise JobError(explain(destination, error)) from None
    chosen = [each for each in found if each.experiment_id == destination.experiment_id]
    chosen += [each for each in found if each.name == destination.experiment]
    if not (chosen if named else found):
        raise InputError(f"MLflow has no experiment {destination.experiment!r}. Run a job first.")
    experiment = (chosen or found)[0]
    link = view.runs_link(site, experiment.experiment_id, view.VIEW_TAG in experiment.tags)
    return f"Runs      {link}\nCurves    {link}&compareRunsMode=CHART"


def _free_port(asked: int | None) -> int:
    for port in (asked,) if asked is not None else (UI_PORT, 0):
        with suppress(OSError, OverflowError), socket.create_server((_HOST, port)) as probe:
            return probe.getsockname()[1]
    raise InputError(f"Port {asked} is not free. Choose another with --port.")


def _start(destination: Destination, port: int, log: IO[str]) -> subprocess.Popen:
    # One worker and no job runner take a fifth of the memory and a third of the time to start.
    # The store goes by the environment, where other users cannot read its password.
    own = {"MLFLOW_BACKEND_STORE_URI": store_uri(destination)}
    own["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    command = [sys.executable, "-m", "mlflow", "server", "--host", _HOST, "--port", str(port)]
    return subprocess.Popen(
        [*command, "--workers", "1"],
        env=settings() | dict(os.environ) | own,
        stdout=log,
        stderr=subprocess.STDOUT,
    )


def _comes_up(server: subprocess.Popen, port: int) -> bool:
    while server.poll() is None:
        with suppress(OSError), socket.create_connection((_HOST, port), timeout=1):
            return True
        time.sleep(0.1)
    return False


def _stop(server: subprocess.Popen) -> None:
    server.send_signal(signal.SIGTERM)
    server.wait()

"""MLflow's own UI, started over the store that runs go to."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import islice
from tempfile import TemporaryFile
from typing import IO

from runner.config.secrets import redact_foreign
from runner.messages import InputError, JobError
from runner.output.results.text import counted, harmless
from runner.output.terminal.console import complain, say
from runner.output.tracking import ranking, view
from runner.output.tracking.client import connected, settings, withholding_credentials
from runner.output.tracking.contact import Checks, explain
from runner.output.tracking.destination import Destination, find_destination

MAX_SETS = 15


def serve(
    uri: str | None = None,
    experiment: str | None = None,
    port: int | None = None,
    named: bool = False,
) -> None:
    """Print the links to the runs, and serve them until interrupted. A server needs no UI.

    `named` says that `uri` comes from the command line, and not from a study.
    """
    destination = find_destination(uri, experiment, named)
    if destination.file and not destination.file.exists():
        raise InputError(
            f"There are no runs yet: {destination.file} does not exist. "
            "Run a job first, or name the store with tracking.uri."
        )
    if view.has_own_ui(destination):
        say(links(destination, experiment))
        return
    port = view.claim_port(destination, port)
    complain("Starting MLflow's UI ...")
    listed = links(destination, experiment)  # first, since the server would migrate any store
    with TemporaryFile("w+") as log:
        server = _start(destination, port, log)
        try:
            if _comes_up(server, port):
                say(f"{listed}\nCtrl-C stops the UI.")
            server.wait()
        finally:
            server.send_signal(signal.SIGTERM)
            server.wait()
        log.seek(0)
        raise JobError(f"MLflow's UI stopped:\n{redact_foreign(log.read())[-2000:]}")


def links(destination: Destination, named: str | None = None) -> str:
    """Into the experiment that runs go to; if there is none such, into the one made last."""
    try:
        if destination.is_server:
            Checks().require(destination)
        with connected(destination) as client:
            found = client.search_experiments(order_by=["creation_time DESC"])
            chosen = [each for each in found if each.experiment_id == destination.experiment_id]
            chosen += [each for each in found if each.name == destination.experiment_name]
            if not (chosen if named else found):
                name = destination.experiment_name
                raise InputError(f"MLflow has no experiment {name!r}. Run a job first.")
            experiment = (chosen or found)[0]
            lines = []
            for each in islice(ranking.recent_sets(client, experiment), MAX_SETS):
                link = view.runs_link(destination, experiment.experiment_id, each.view)
                count = f" ({counted(len(each.runs), 'run')})" if each.runs else ""
                lines += [harmless(each.title) + count, f"  Runs    {link}"]
                lines += [f"  Curves  {link}&compareRunsMode=CHART"]
            everything = view.runs_link(destination, experiment.experiment_id)
            return "\n".join([*lines, f"All runs  {everything}"])
    except InputError:
        raise
    except Exception as error:
        raise JobError(explain(destination, error)) from None


def _start(destination: Destination, port: int, log: IO[str]) -> subprocess.Popen:
    # One worker and no job runner take a fifth of the memory and a third of the time to start.
    # The store goes by the environment, where other users cannot read its password.
    own = {"MLFLOW_BACKEND_STORE_URI": destination.connection_uri()}
    own["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    command = [sys.executable, "-m", "mlflow", "server", "--host", view.HOST, "--port", str(port)]
    with withholding_credentials(destination):
        return subprocess.Popen(
            [*command, "--workers", "1"],
            env=settings() | dict(os.environ) | own,
            stdout=log,
            stderr=subprocess.STDOUT,
        )


def _comes_up(server: subprocess.Popen, port: int) -> bool:
    while server.poll() is None:
        with suppress(OSError), socket.create_connection((view.HOST, port), timeout=1):
            return True
        time.sleep(0.1)
    return False

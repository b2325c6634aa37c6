"""Real MLflow stores, and processes that are always ended."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import ViewType

SMALL = ("dataset=iris", "k_grid=[3,5]", "report=false")


def local_client():
    return MlflowClient(f"sqlite:///{Path('outputs/mlflow.db').absolute()}")


def all_runs(client, name="cv-runner"):
    experiment = client.get_experiment_by_name(name)
    return client.search_runs([experiment.experiment_id], "", ViewType.ALL) if experiment else []


def history(client, run_id, key):
    return sorted((point.step, point.value) for point in client.get_metric_history(run_id, key))


@contextmanager
def started(*arguments, **options):
    """`python ARGUMENTS`, with whatever it starts in turn."""
    line = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(line, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

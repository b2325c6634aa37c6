"""Real MLflow stores, and processes that are always ended."""

import json
import os
import signal
import socket
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests
from mlflow import MlflowClient
from mlflow.entities import ViewType

from tests.support import script

SMALL = ("dataset=iris", "k_grid=[3,5]", "report=false")


def local_client():
    return MlflowClient(f"sqlite:///{Path('outputs/mlflow.db').absolute()}")


def all_runs(client, name="cv-runner"):
    experiment = client.get_experiment_by_name(name)
    return client.search_runs([experiment.experiment_id], "", ViewType.ALL) if experiment else []


def history(client, run_id, key):
    return sorted((point.step, point.value) for point in client.get_metric_history(run_id, key))


@contextmanager
def started(*arguments, python=sys.executable, **options):
    """`python ARGUMENTS`, with whatever it starts in turn."""
    line = [python, *map(str, arguments)]
    with subprocess.Popen(line, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run_id(result):
    return result.summary["mlflow"]["run_id"]


def artifacts(client, run_id):
    return {file.path for file in client.list_artifacts(run_id)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def mlflow_server(folder, *options, python=sys.executable, **variables):
    """A server over `folder`/mlflow.db, and its URI."""
    port = free_port()
    line = ("-m", "mlflow", "server", "--backend-store-uri", "sqlite:///mlflow.db", *options)
    variables |= {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    variables["PATH"] = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
    place = {"cwd": folder, "env": os.environ | variables, "stdout": subprocess.DEVNULL}
    with started(*line, "--port", port, "--workers", 1, python=python, **place) as process:
        while True:
            assert process.poll() is None
            with suppress(requests.ConnectionError):
                requests.get(f"http://127.0.0.1:{port}/health", timeout=120)
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"


def old_python(version):
    """The Python of a virtual environment with that release of MLflow. .ci/run makes them."""
    python = Path(os.environ.get("CV_RUNNER_OLD_MLFLOW", ""), version, "bin", "python")
    assert python.exists(), f"set CV_RUNNER_OLD_MLFLOW to a folder with a venv named {version}"
    return python


def unpack_first_release(folder="."):
    """A project as 0.1.0 left it, on Python 3.11 and in a folder that is gone.

    outputs/sweep has two kNN jobs on table.csv, and outputs/unsent ran with tracking=none. The
    store also has a run on iris and one on diabetes, each with three folds.
    """
    with tarfile.open(Path(__file__).with_name("release_0.1.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")


def python(text):
    done = subprocess.run(
        [sys.executable, *script(text)], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done


def saved_views(client):
    tags = client.get_experiment_by_name("cv-runner").tags
    return [json.loads(state) for key, state in tags.items() if "ViewState.cv-runner-" in key]

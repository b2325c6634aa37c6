import os
import shutil
import signal
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
    os.environ.pop(name, None)
# A shell starts background jobs with Ctrl-C ignored, and tests of it would then wait in vain.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables, which is not part of the repository."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CV_RUNNER_DATA", beside))
    if not folder.is_dir():
        pytest.skip("no public tables: set CV_RUNNER_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from runner.output.tracking.client import connected
    from runner.output.tracking.destination import find_destination

    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    with connected(find_destination(str(file))):
        return file


@pytest.fixture
def store(empty_store, tmp_path):
    """A client of the default store, which is copied into place to spare its migrations."""
    from tests.output.support import local_client

    (tmp_path / "outputs").mkdir()
    shutil.copy(empty_store, tmp_path / "outputs")
    return local_client()

import os
import shutil

import pytest

from runner.output.tracking.client import connected
from runner.output.tracking.destination import find_destination


@pytest.fixture(autouse=True)
def _forget_credentials():
    """A URI's credentials are kept in the environment, where a later test would find them."""
    before = set(os.environ)
    yield
    for name in set(os.environ) - before:
        if name.startswith("CV_RUNNER_URI_"):
            del os.environ[name]


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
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

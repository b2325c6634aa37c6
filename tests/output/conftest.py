import os

import pytest


@pytest.fixture(autouse=True)
def _forget_credentials():
    """A URI's credentials are kept in the environment, where a later test would find them."""
    before = set(os.environ)
    yield
    for name in set(os.environ) - before:
        if name.startswith("CV_RUNNER_URI_"):
            del os.environ[name]

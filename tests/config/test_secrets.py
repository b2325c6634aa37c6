import os

import pytest

from runner.config.compose import load_config
from runner.config.secrets import redact, with_credentials


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())


@pytest.mark.parametrize(
    ("whole", "public"),
    [
        ("http://ann:s3cret@127.0.0.1:5000", "http://127.0.0.1:5000"),
        ("https://ann:s3@c/r,e${t}@127.0.0.1/mlflow", "https://127.0.0.1/mlflow"),
        (
            "postgresql://127.0.0.1/runs?user=ann&password=s3cret",
            "postgresql://127.0.0.1/runs?user=ann",
        ),
        ("sqlite:////home/ann@work/runs.db", "sqlite:////home/ann@work/runs.db"),
    ],
)
def test_credentials_leave_the_settings_and_come_back_for_connecting(whole, public):
    config = load_config(["-m", f"tracking.uri={whole}"])
    assert config.tracking.uri == public
    assert "s3" not in repr(config).replace(str(config.output_dir), "")
    assert with_credentials(public) == whole


def test_messages_are_redacted():
    message = "No answer from http://ann:s3cret@127.0.0.1:1/api; write to ann@work."
    assert redact(message) == "No answer from http://127.0.0.1:1/api; write to ann@work."

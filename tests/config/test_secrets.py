import os

import pytest

from runner.config.compose import load_config
from runner.config.secrets import redact, redact_foreign, with_credentials, without_credentials
from runner.messages import Message, Private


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
        ("http://127.0.0.1:5000?api_key=s3cret", "http://127.0.0.1:5000"),
        ("http://127.0.0.1:5000/?s3cret", "http://127.0.0.1:5000/"),
        ("http://ann:s3?cr#e=t@127.0.0.1:5000", "http://127.0.0.1:5000"),
        ("http://ann:x?s3=t@127.0.0.1?key=s3", "http://127.0.0.1"),
        (
            "postgresql://ann:s3@[::1]:5432/runs?sslpassword=s3@c#r?et&sslmode=require",
            "postgresql://[::1]:5432/runs?sslmode=require",
        ),
        ("sqlite:////runs.db?timeout=30&key=s3cret", "sqlite:////runs.db?timeout=30"),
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


def test_a_uri_that_was_taken_for_a_path_is_redacted_and_a_link_is_not():
    assert redact("No /home/http:/ann:s3cret@host/a.csv") == "No /home/http:/host/a.csv"
    for text in ("http://127.0.0.1:1/#/runs/1?view=a&b=c", "C:/Users/ann@work/a.csv"):
        assert redact(text) == text


def test_a_redacted_message_still_keeps_its_cells_apart():
    message = redact(Message("http://ann:s3cret@host has ", Private("a cell")))
    assert (message, message.public) == ("http://host has a cell", "http://host has [withheld]")


def test_a_librarys_text_loses_passwords_that_stand_alone():
    without_credentials("postgresql://ann:one%2B1@host/runs?sslpassword=two")
    os.environ["MLFLOW_TRACKING_TOKEN"] = "three\n"
    said = redact_foreign("ann: bad 'one+1', 'two', 'Bearer three' in the network")
    assert said == "ann: bad '[withheld]', '[withheld]', 'Bearer [withheld]' in the network"

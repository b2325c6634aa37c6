"""A real `mlflow server`, reached through a relay that can be down, silent or failing."""

import base64
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests
from mlflow import MlflowClient
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT

import runner
from runner import InputError, experiment
from runner.cli import execute
from runner.config.compose import load_config
from runner.output.tracking import contact
from runner.output.tracking.client import own_settings
from runner.output.tracking.sync import sync
from runner.output.tracking.tracker import Tracker
from tests.output.support import SMALL, all_runs, history, mlflow_server
from tests.support import means, notice_codes

PASSWORD = "open-sesame"


@pytest.fixture(scope="module")
def server(empty_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    shutil.copy(empty_store, folder)
    with mlflow_server(folder) as uri:
        yield uri


class Forward(BaseHTTPRequestHandler):
    def forward(self):
        relay = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        relay.logins.add(self.headers.get("Authorization"))
        relay.paths.append(self.path)
        kind = {"Content-Type": self.headers.get("Content-Type")}
        time.sleep(sum(seconds for part, seconds in relay.delays.items() if part in self.path))
        for part in [part for part in relay.refusals if part in self.path]:
            self.send_response(relay.refusals.pop(part))
            self.send_header("Retry-After", "0")
            return self.end_headers()
        if not relay.broken:
            target = relay.target + self.path
            answer = requests.request(self.command, target, data=body, headers=kind, timeout=60)
        relay.broken |= relay.breaks_after in self.path  # it was carried out, and the answer lost
        if relay.broken:
            return self.send_error(503)
        self.send_response(answer.status_code)
        self.end_headers()
        return self.wfile.write(answer.content)

    do_GET = do_POST = do_PUT = forward

    def log_message(self, *_):
        pass


class Relay(ThreadingHTTPServer):
    """Refuses connections at first, is silent once it listens, and answers once it is opened."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Forward, bind_and_activate=False)
        self.server_bind()
        self.target, self.logins, self.paths = target, set(), []
        self.delays, self.refusals = {}, {}  # by a part of the path: seconds; a status, given once
        self.broken, self.breaks_after, self.thread = False, "never", None

    def open(self, breaks_after="never"):
        self.broken, self.breaks_after = False, breaks_after
        if self.thread is None:
            self.server_activate()
            self.thread = threading.Thread(target=self.serve_forever, args=[0.05])
            self.thread.start()


@pytest.fixture
def relay(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
    with Relay(server) as relay:
        yield relay
        if relay.thread:
            relay.shutdown()


@pytest.fixture
def job(relay, tmp_path):
    uri = f"http://ada:{PASSWORD}@127.0.0.1:{relay.server_port}"
    return (*SMALL, f"tracking.uri={uri}", f"tracking.experiment={tmp_path.name}")


def assert_synced_once(server, relay, tmp_path, capsys):
    relay.open()
    assert sync()
    assert sync()
    client = MlflowClient(server)
    (run,), (folder,) = all_runs(client, tmp_path.name), Path("outputs").iterdir()
    result = runner.load(folder)
    assert (run.info.run_id, run.info.status) == (result.summary["mlflow"]["run_id"], "FINISHED")
    curve = history(client, run.info.run_id, "by_k/accuracy_mean")
    assert curve == list(zip([3, 5], means(result), strict=True))
    assert len(client.list_artifacts(run.info.run_id)) == 3
    said = "".join(capsys.readouterr())
    assert "Sent 1 job;" in said
    assert "Sent 0 jobs; 1 already" in said
    assert PASSWORD not in said + str(run)
    assert not any(PASSWORD.encode() in file.read_bytes() for file in folder.iterdir())


def test_credentials_reach_the_server_and_nothing_else(relay, job):
    relay.open()
    result = runner.run(*job)
    assert result.summary["mlflow"]["url"].startswith(f"http://127.0.0.1:{relay.server_port}/#/")
    assert relay.logins == {f"Basic {base64.b64encode(f'ada:{PASSWORD}'.encode()).decode()}"}
    assert PASSWORD not in str(result.summary)


def test_credentials_in_the_environment_are_kept_out_of_files(relay, monkeypatch):
    relay.open()
    uri = f"http://bob:{PASSWORD}@127.0.0.1:{relay.server_port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    result = runner.run(*SMALL)
    assert result.summary["mlflow"]
    assert None not in relay.logins
    assert not any(PASSWORD.encode() in file.read_bytes() for file in result.directory.iterdir())


@pytest.mark.parametrize("state", ["no connection", "no answer"])
def test_a_server_that_is_down_or_silent_is_reported_before_the_work(
    server, relay, job, state, tmp_path, capsys, monkeypatch
):
    if state == "no answer":
        relay.server_activate()
    settings, said = load_config(job), []
    tracker = Tracker(settings)
    with monkeypatch.context() as patch:
        patch.setattr(contact, "PATIENCE", 0.3)
        result = experiment.run_experiment(
            settings, None, tracker, lambda _: said.append(capsys.readouterr().err)
        )
        assert not sync()
    assert state in said[0]
    assert PASSWORD not in said[0] + str(result.summary)
    assert tracker.failed
    assert "not_tracked" in notice_codes(result)
    assert_synced_once(server, relay, tmp_path, capsys)


@pytest.mark.parametrize("step", ["runs/create", "log-batch", "config.yaml"])
def test_a_server_that_fails_midway_ends_with_one_whole_run(
    server, relay, job, step, tmp_path, capsys
):
    relay.open(breaks_after=step)
    result = runner.run(*job)
    assert "not_tracked" in notice_codes(result)
    assert PASSWORD not in str(result.summary)
    assert_synced_once(server, relay, tmp_path, capsys)


def test_a_sweep_asks_a_failing_server_once(relay, job, tmp_path):
    relay.open(breaks_after="get-by-name")
    for _ in range(3):
        settings = load_config(job)
        experiment.run_experiment(settings, None, Tracker(settings, sweep_id=tmp_path.name))
    assert len(relay.paths) == 1


def test_a_deleted_experiment_on_a_server_is_refused(server, relay, job, tmp_path):
    relay.open()
    client = MlflowClient(server)
    client.delete_experiment(client.create_experiment(tmp_path.name))
    with pytest.raises(InputError, match="was deleted"):
        runner.run(*job)


def test_a_server_that_asks_for_a_rest_still_gets_one_whole_run(server, relay, job, tmp_path):
    relay.open()
    relay.refusals = dict.fromkeys(["get-by-name", "runs/create", "config.yaml"], 429)
    result = runner.run(*job)
    (run,) = all_runs(client := MlflowClient(server), tmp_path.name)
    assert (relay.refusals, run.info.status) == ({}, "FINISHED")
    sent = client.download_artifacts(run.info.run_id, "config.yaml", str(tmp_path))
    assert Path(sent).read_text() == (result.directory / "config.yaml").read_text()


def test_the_first_contact_has_the_users_timeout_and_an_upload_is_not_held_to_ours(
    relay, job, monkeypatch
):
    relay.open()
    monkeypatch.setattr(contact, "PATIENCE", 0.1)
    relay.delays = {"get-by-name": 0.3}
    assert "not_tracked" in notice_codes(runner.run(*job))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")
    assert "not_tracked" not in notice_codes(runner.run(*job))
    monkeypatch.delenv("MLFLOW_HTTP_REQUEST_TIMEOUT")
    with own_settings():
        assert MLFLOW_HTTP_REQUEST_TIMEOUT.get() >= 120


def test_a_job_that_the_server_refuses_costs_the_sweep_no_other(server, relay, job, tmp_path):
    relay.open()
    relay.refusals = {"folds.parquet": 403}
    sweep = ["-m", "dataset=iris", "k_grid=3,5", "report=false", *job[-2:]]
    assert execute(sweep) == 3
    runs = all_runs(MlflowClient(server), tmp_path.name)
    assert sorted(run.info.status for run in runs) == ["FAILED", "FINISHED"]
    assert sync()
    runs = all_runs(MlflowClient(server), tmp_path.name)
    assert [run.info.status for run in runs] == ["FINISHED"] * 2


def test_credentials_go_only_where_the_environment_or_the_command_line_points(
    relay, tmp_path, monkeypatch
):
    def logins(work, *arguments, **options):
        relay.logins.clear()
        work(*arguments, **options)
        return {login and login.split()[-1] for login in relay.logins}

    relay.open()
    uri = f"http://127.0.0.1:{relay.server_port}"
    Path("study.yaml").write_text(f"tracking: {{uri: '{uri}'}}")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", PASSWORD)
    assert logins(runner.run, "study.yaml", *SMALL) == {None}
    assert logins(sync) == {None}
    assert logins(execute, ["ui", "study.yaml"]) == {None}
    assert PASSWORD in logins(sync, uri=uri)
    assert PASSWORD in logins(runner.run, f"tracking.uri={uri}", *SMALL)
    assert logins(sync) == {None}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{uri}/")
    assert PASSWORD in logins(runner.run, "study.yaml", *SMALL)

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setenv("HOME", str(tmp_path))
    Path(".mlflow").mkdir()
    Path(".mlflow/credentials").write_text(
        f"[mlflow]\nmlflow_tracking_username = ada\nmlflow_tracking_password = {PASSWORD}"
    )
    login = base64.b64encode(f"ada:{PASSWORD}".encode()).decode()
    assert not {login, PASSWORD} & logins(sync)
    assert login in logins(sync, uri=uri)

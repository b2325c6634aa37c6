import json
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import mlflow
import pytest
from mlflow import MlflowClient
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from mlflow.utils.file_utils import local_file_uri_to_path

import runner
from runner import InputError, JobError, experiment
from runner.config.compose import load_config
from runner.output.tracking.destination import describe, find_destination
from runner.output.tracking.sync import sync
from runner.output.tracking.tracker import Tracker
from tests.output.support import SMALL, all_runs, artifacts, history, python, run_id
from tests.support import notice_codes

JOB = (*SMALL, "output_dir=job")


def fail(*_, **__):
    raise JobError("It broke.")


def test_a_job_without_a_folder_has_its_artifacts_and_predictions_go_on_request(store):
    result = runner.run(*SMALL, "output_dir=null", "tracking.predictions=true")
    assert {"folds.parquet", "predictions.csv"} < artifacts(store, run_id(result))


def test_a_job_that_is_run_again_keeps_its_one_run(store):
    first = runner.run(*JOB)
    Path("job/result.json").write_text(json.dumps(first.summary | {"mlflow": None}))  # as if killed
    assert run_id(runner.run(*JOB)) == run_id(runner.load("job")) == run_id(first)
    assert sync(["job"])
    assert len(all_runs(store)) == 1


def test_a_half_sent_run_is_completed(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "log_artifact", fail)
        assert "not_tracked" in notice_codes(runner.run(*JOB))
    assert [run.info.status for run in all_runs(store)] == ["FAILED"]
    result = runner.run(*JOB, "n_jobs=1")
    assert [run.info.status for run in all_runs(store)] == ["FINISHED"]
    assert len(history(store, run_id(result), "by_k/accuracy_mean")) == 2
    assert "not_tracked" not in notice_codes(result)


def test_a_half_copied_artifact_is_cleared_away(store, monkeypatch):
    with monkeypatch.context() as patch:  # as if killed, which leaves no time to tidy up
        patch.setattr(LocalArtifactRepository, "_publish_staged_artifact", fail)
        patch.setattr(LocalArtifactRepository, "_cleanup_staged_artifact", lambda *_: None)
        runner.run(*JOB)
    (run,) = all_runs(store)
    folder = Path(local_file_uri_to_path(run.info.artifact_uri))
    assert any(folder.iterdir())
    runner.run(*JOB)
    assert {file.name for file in folder.iterdir()} == artifacts(store, run.info.run_id)


@pytest.mark.parametrize(("signals", "status"), [(1, "FINISHED"), (2, "KILLED")])
def test_a_signal_leaves_no_run_running(store, monkeypatch, signals, status):
    def signalled(*_, **__):
        for _ in range(signals):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(MlflowClient, "log_inputs", signalled)
    monkeypatch.setattr("runner.output.tracking.signals.GRACE", 600)
    with pytest.raises(KeyboardInterrupt):
        runner.run(*JOB)
    assert [run.info.status for run in all_runs(store)] == [status]


def test_a_failed_job_shows_as_failed_until_it_succeeds(store, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(JobError):
        patch.setattr(experiment, "cross_validate", fail)
        runner.run(*JOB)
    (run,) = all_runs(store)
    assert (run.info.status, run.data.tags["error"]) == ("FAILED", "It broke.")
    runner.run(*JOB)
    (run,) = all_runs(store)
    assert (run.info.status, run.data.tags.get("error")) == ("FINISHED", None)


def test_another_job_in_a_failed_jobs_folder_gets_its_own_run(store, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(JobError):
        patch.setattr(experiment, "cross_validate", fail)
        runner.run(*JOB)
    assert store.get_run(run_id(runner.run(*JOB, "seed=7"))).data.params["seed"] == "7"


def test_a_job_refused_in_a_sweep_is_marked_once(store):
    for _ in range(2):
        Tracker(load_config(JOB), "sweep", "k_grid=900").mark_failed(InputError("Too large."))
    (run,) = all_runs(store)
    assert (run.info.run_name, run.info.status) == ("k_grid=900", "FAILED")
    assert run.data.tags["sweep_id"] == "sweep"


def test_a_deleted_experiment_is_refused_before_fitting(store, monkeypatch):
    store.delete_experiment(store.create_experiment("gone"))
    monkeypatch.setattr(experiment, "cross_validate", fail)
    with pytest.raises(InputError, match="'gone' was deleted"):
        runner.run(*JOB, "tracking.experiment=gone")


def test_a_store_that_is_deleted_between_calls_is_made_again(store):
    runner.run(*SMALL)
    shutil.rmtree("outputs")
    result = runner.run(*SMALL)
    with closing(sqlite3.connect("outputs/mlflow.db")) as database:
        assert database.execute("SELECT run_uuid FROM runs").fetchall() == [(run_id(result),)]


def test_mlflows_variables_choose_the_store_and_the_experiment(store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('outputs/mlflow.db').absolute()}")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", store.create_experiment("by id"))
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    runner.run(*JOB)
    assert len(all_runs(store, "by id")) == 1
    assert not Path("outputs").exists()


def test_a_folder_is_refused_as_a_store():
    with pytest.raises(InputError, match="sqlite:///"):
        runner.run(*JOB, "tracking.uri=file:///mlruns")


def test_sync_sends_an_untracked_job_only_when_it_is_named(store):
    runner.run(*SMALL, "tracking=none", "output_dir=outputs/private")
    assert sync()
    assert not all_runs(store)
    assert sync(["outputs/private"])
    assert [run.info.run_id for run in all_runs(store)] == [run_id(runner.load("outputs/private"))]


def test_mlflow_loads_after_the_scores_and_leaves_the_process_as_it_was(monkeypatch, tmp_path):
    (odd := tmp_path / "a b?%20é#").mkdir()
    monkeypatch.chdir(odd)
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    monkeypatch.setenv("DO_NOT_TRACK", "true")
    done = python(f"""
import gc, logging, os, sys, warnings
from runner.experiment import load_config, run_experiment
def state():
    loggers = map(logging.getLogger, ["", "alembic", "sqlalchemy.engine"])
    return dict(os.environ), list(warnings.filters), [(x.level, x.handlers[:]) for x in loggers]
def show(result):
    global before
    assert "mlflow" not in sys.modules
    before = state()
assert run_experiment(load_config({SMALL}), show=show).summary["mlflow"]
assert state() == before and gc.isenabled()
""")
    assert done.stdout + done.stderr == ""
    assert {path.name for path in tmp_path.iterdir()} == {odd.name}
    assert len(list(odd.glob("outputs/mlartifacts/*/artifacts/folds.parquet"))) == 1


def test_the_callers_active_run_is_left_alone(store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri)
    with mlflow.start_run() as mine:
        assert run_id(runner.run(*SMALL)) != mine.info.run_id
        assert mlflow.active_run() is mine
    assert not store.get_run(mine.info.run_id).data.metrics


def test_an_experiment_id_of_another_store_is_not_used(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///theirs.db")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "77")
    result = runner.run("k_grid=3", "report=false", "tracking.uri=sqlite:///ours.db")
    assert result.summary["mlflow"]["experiment_id"] == "1"


def test_one_signal_is_enough_where_sending_hangs(store, monkeypatch):
    def hanging(*_, **__):
        signal.raise_signal(signal.SIGINT)
        time.sleep(600)

    monkeypatch.setattr(MlflowClient, "log_inputs", hanging)
    monkeypatch.setattr("runner.output.tracking.signals.GRACE", 0.1)
    with pytest.raises(KeyboardInterrupt):
        runner.run(*JOB)
    assert [run.info.status for run in all_runs(store)] == ["KILLED"]


def test_autologging_adds_no_runs_and_is_on_again_afterwards(store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri)
    python("""
import mlflow, runner
from sklearn.dummy import DummyClassifier
mlflow.sklearn.autolog(log_models=False, log_datasets=False)
runner.run("dataset=iris", "model=svm", "cv.n_splits=2", "report=false")
assert len(mlflow.search_runs(search_all_experiments=True)) == 1
DummyClassifier().fit([[0], [1]], [0, 1])
assert len(mlflow.search_runs(search_all_experiments=True)) == 2
""")


@pytest.mark.parametrize("damage", ["", "[]", '{"destination": 1}'])
def test_a_damaged_ticket_stops_no_other_job_and_makes_no_second_run(store, capsys, damage):
    first = runner.run(*SMALL, "output_dir=outputs/a")
    runner.run(*SMALL, "output_dir=outputs/b", "tracking=none")
    Path("outputs/a/.tracking.json").write_text(damage)
    assert not sync(["outputs"])
    assert ".tracking.json is damaged" in capsys.readouterr().err
    assert len(all_runs(store)) == 2
    assert run_id(runner.run(*SMALL, "output_dir=outputs/a")) == run_id(first)
    assert sync()
    assert len(all_runs(store)) == 2


def test_a_job_that_cannot_be_sent_does_not_block_those_after_it(store, capsys):
    for name in "abc":
        runner.run(*SMALL, f"output_dir=outputs/{name}", "tracking=none")
    Path("outputs/a/folds.parquet").write_text("cut")
    Path("outputs/b/result.json").write_text("")
    assert not sync(["outputs"])
    assert "Sent 1 job; 0 already in MLflow; 2 not sent." in capsys.readouterr().out
    assert [run.info.run_id for run in all_runs(store)] == [run_id(runner.load("outputs/c"))]


@pytest.mark.parametrize("damage", ["", '{"jobs": [{}]}'])
def test_a_damaged_ranking_leaves_its_jobs_unranked_but_sent(store, capsys, damage):
    runner.run(*SMALL, "output_dir=sweep/0", "tracking=none")
    Path("sweep/sweep.json").write_text(damage)
    assert sync(["sweep"])
    assert "sweep.json is damaged" in capsys.readouterr().err
    assert len(all_runs(store)) == 1


def test_sync_refuses_a_uri_as_a_folder_without_showing_its_password():
    with pytest.raises(InputError, match=r"^http://127\.0\.0\.1:1 is no folder"):
        sync(["http://ann:s3cret@127.0.0.1:1"])


def test_plan_says_where_a_run_goes_and_with_what(monkeypatch):
    def said(*arguments):
        return " ".join(describe(load_config(arguments)).split())

    assert said("tracking=none") == "MLflow nothing is sent"
    assert "mlflow.db, experiment cv-runner gets settings, scores" in said()
    assert "training rows" not in said()
    assert "training rows" in said("tracking.model=true")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "s3cret")
    Path("study.yaml").write_text("tracking: {uri: 'http://127.0.0.1:1'}")
    assert "gets no credentials" in said("study.yaml")
    assert "gets the credentials" in said("tracking.uri=http://127.0.0.1:1")


@pytest.mark.parametrize(
    ("uri", "experiment", "name"),
    [
        ("databricks", None, "/Shared/cv-runner"),
        ("databricks://team", "/Users/ann/x", "/Users/ann/x"),
        ("sqlite:///a.db", None, "cv-runner"),
    ],
)
def test_an_experiment_on_databricks_is_a_workspace_path(uri, experiment, name):
    assert find_destination(uri, experiment).experiment_name == name

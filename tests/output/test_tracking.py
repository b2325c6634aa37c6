import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

import runner
from runner import InputError, JobError, experiment
from runner.config.compose import load_config
from runner.output.tracking.sync import sync, tag_leaders
from runner.output.tracking.tracker import Tracker
from runner.sweep.ranking import Outcome, rank_jobs
from tests.output.support import SMALL, all_runs, history, local_client
from tests.support import means, notice_codes

JOB = (*SMALL, "output_dir=job")


def run_id(result):
    return result.summary["mlflow"]["run_id"]


def artifacts(client, result):
    return {file.path for file in client.list_artifacts(run_id(result))}


def fail(*_, **__):
    raise JobError("It broke.")


def test_mlflow_holds_the_scores_that_are_on_disk(store):
    result = runner.run("k_grid=1..7:2", "scoring=[accuracy,f1]", "output_dir=job")
    (run,), summary = all_runs(store), runner.load("job").summary
    assert (run.info.run_id, run.info.status) == (summary["mlflow"]["run_id"], "FINISHED")
    for (metric, fold), rows in pd.read_parquet("job/folds.parquet").groupby(["metric", "fold"]):
        logged = history(store, run_id(result), f"folds/{metric}_{fold:02}")
        assert logged == list(zip([1, 3, 5, 7], rows.value, strict=True))
    assert [mean for _, mean in history(store, run_id(result), "cv/f1_mean")] == means(result, "f1")
    assert run.data.metrics["best_k"] == summary["best"]["params"]["n_neighbors"]
    assert run.data.metrics["best_cv_accuracy"] == max(means(result))
    assert run.data.metrics["test_f1"] == summary["test"]["f1"]["value"]
    assert (run.data.params["preprocess"], run.data.params["cv.n_splits"]) == ("standard", "10")
    assert run.data.tags["split_fingerprint"] == summary["splits"]["fingerprint"]
    assert run.inputs.dataset_inputs[0].dataset.digest == summary["dataset"]["digest"]
    tables = {"candidates.csv", "folds.parquet"}
    assert artifacts(store, result) == {"report.html", "config.yaml", *tables}
    assert run.info.artifact_uri.startswith(Path("outputs").absolute().as_uri())
    with closing(sqlite3.connect("outputs/mlflow.db")) as database:
        types = database.execute("SELECT DISTINCT typeof(step) FROM metrics").fetchall()
    assert types == [("integer",)]


def test_further_axes_give_series_and_a_grid_without_k_is_numbered(store):
    axes = ("model.grid.weights=[uniform,distance]", "cv=loo")
    result = runner.run(*SMALL, *axes)
    curve = history(store, run_id(result), "cv/accuracy_mean/weights-distance")
    assert curve == list(zip([3, 5], means(result)[2:], strict=True))
    assert not any(key.startswith("folds/") for key in all_runs(store)[0].data.metrics)
    result = runner.run("dataset=iris", "report=false", "model=tree", "cv.n_splits=3")
    assert history(store, run_id(result), "cv/accuracy_mean") == list(enumerate(means(result)))


def test_a_job_without_a_folder_has_its_artifacts_and_predictions_go_on_request(store):
    result = runner.run(*SMALL, "output_dir=null", "tracking.predictions=true")
    assert {"folds.parquet", "predictions.csv"} < artifacts(store, result)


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
    assert len(history(store, run_id(result), "cv/accuracy_mean")) == 2
    assert "not_tracked" not in notice_codes(result)


@pytest.mark.parametrize(("signals", "status"), [(1, "FINISHED"), (2, "KILLED")])
def test_a_signal_leaves_no_run_running(store, monkeypatch, signals, status):
    def signalled(*_, **__):
        for _ in range(signals):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(MlflowClient, "log_inputs", signalled)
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


def test_the_leader_is_tagged_and_a_former_one_untagged(store):
    outcomes = [
        Outcome.of(name, runner.run("report=false", f"preprocess={name}"))
        for name in ("none", "standard")
    ]
    outcomes.insert(1, Outcome.of("K=1", runner.run("report=false", "preprocess=none", "k_grid=1")))
    for known, leader in ((outcomes[:2], outcomes[0]), (outcomes, outcomes[2])):
        assert tag_leaders(rank_jobs(known), load_config([]).tracking)
        tagged = [run.info.run_id for run in all_runs(store) if "leader" in run.data.tags]
        assert tagged == [leader.summary.mlflow.run_id]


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


def python(script):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done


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


def test_the_logged_model_predicts_where_this_package_is_missing(store):
    random = np.random.default_rng(0)
    x = random.normal(size=120)
    frame = pd.DataFrame({"size": x, "count": random.integers(0, 9, 120)})
    frame = frame.assign(kind=np.resize(["a", "b", None], 120), y=np.where(x > 0, ">50K", "low"))
    frame.loc[::7, "size"] = np.nan
    frame.to_csv("table.csv", index=False)
    logged = ("report=false", "tracking.model=true")
    table = runner.run(*logged, "dataset.path=table.csv", "dataset.target=y")
    arrays = runner.run(*logged, data=(np.c_[x, frame["count"]], x**2))
    done = python(f"""
import json, sys
sys.modules["runner"] = None
import mlflow, numpy as np, pandas as pd
mlflow.set_tracking_uri({local_client().tracking_uri!r})
table = mlflow.pyfunc.load_model("runs:/{run_id(table)}/model")
arrays = mlflow.pyfunc.load_model("runs:/{run_id(arrays)}/model")
print(json.dumps([
    table.metadata.signature.inputs.input_names(),
    table.predict(pd.read_csv("table.csv").iloc[{table.test_rows.tolist()}, ::-1]).tolist(),
    arrays.predict(np.array([[0.5, 3]])).tolist(),
]))
""")
    names, labels, numbers = json.loads(done.stdout)
    assert names == ["size", "count", "kind"]
    assert labels == table.predictions.query("part == 'test'").predicted.tolist()
    assert numbers == arrays.model.predict(np.array([[0.5, 3]])).tolist()


def test_an_experiment_id_of_another_store_is_not_used(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///theirs.db")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "77")
    result = runner.run("k_grid=3", "report=false", "tracking.uri=sqlite:///ours.db")
    assert result.summary["mlflow"]["experiment_id"] == "1"

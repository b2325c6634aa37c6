"""The job folders and the MLflow store of release 0.1.0 open whole."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

import runner
from runner.cli import execute
from runner.output.tracking.destination import find_destination
from runner.output.tracking.ui import links
from tests.output.support import (
    all_runs,
    artifacts,
    local_client,
    run_id,
    saved_views,
    unpack_first_release,
)


@pytest.fixture(autouse=True)
def _project(_in_empty_folder):
    unpack_first_release()


def test_load_and_compare(capsys):
    result = runner.load("outputs/sweep/1")
    stored = json.loads(Path("outputs/sweep/1/result.json").read_text())
    assert result.summary["test"] == stored["test"]
    assert result.fold_scores["accuracy"].shape == (3, 3)
    assert len(result.predictions) == 60
    assert sum(len(held_out) for _, held_out in result.splits()) + len(result.test_rows) == 60
    assert execute(["compare", "outputs/sweep"]) == 0
    assert f"{stored['best']['scores']['accuracy']['mean']:.4f}" in capsys.readouterr().out


def test_predict(capsys):
    status = execute(["predict", "outputs/sweep/1", "table.csv", "--out", "new.csv"])
    if sys.version_info[:2] != (3, 11):
        assert (status, "saved under Python 3.11" in capsys.readouterr().err) == (2, True)
        return
    tested = runner.load("outputs/sweep/1").predictions.query("part == 'test'")
    assert pd.read_csv("new.csv").predicted[tested.row].tolist() == tested.predicted.tolist()


def test_sync_keeps_the_old_runs_as_they_are_and_sends_no_cell_of_an_old_report(capsys):
    def held():
        return {run.info.run_id: run.data.to_dictionary() for run in all_runs(local_client())}

    assert execute(["sync"]) == 0
    assert "Sent 0 jobs; 2 already" in capsys.readouterr().out
    before = held()
    assert len(before) == 4
    assert all("folds.parquet" in artifacts(local_client(), each) for each in before)
    assert not any("vs_leader" in run["tags"] for run in before.values())

    assert "hidden ward" in Path("outputs/unsent/report.html").read_text().lower()
    assert execute(["sync", "outputs/unsent"]) == 0
    sent = run_id(runner.load("outputs/unsent"))
    report = Path("outputs/mlartifacts", sent, "artifacts/report.html").read_text()
    assert "hidden ward" not in report.lower()
    assert held().items() >= before.items()


def test_old_runs_are_ranked_with_new_ones():
    runner.run("dataset=iris", "report=false")
    runner.run("dataset.path=table.csv", "dataset.target=y", "report=false")
    titles = [line for line in links(find_destination()).splitlines() if "http" not in line]
    assert titles == [
        "table.csv, target y, by accuracy (3 runs)",
        "iris, by accuracy (2 runs)",
        "diabetes, by rmse (1 run)",
    ]
    states = saved_views(local_client())
    assert {(state["orderByKey"], state["orderByAsc"]) for state in states} == {
        ("metrics.`best_cv_accuracy`", False),
        ("metrics.`best_cv_rmse`", True),
    }

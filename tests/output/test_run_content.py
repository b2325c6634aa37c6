"""What a run holds, and how it stands among the runs that it can be compared with."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import runner
from runner.cli import execute
from runner.output.tracking.description import description
from runner.output.tracking.destination import find_destination
from runner.output.tracking.sync import sync
from runner.output.tracking.ui import links
from tests.output.support import SMALL, all_runs, artifacts, history, run_id, saved_views
from tests.support import means, quick

FEW = ("report=false", "cv.n_splits=3")


def test_the_winner_stands_alone_and_the_series_under_their_own_keys(store):
    result = runner.run("k_grid=[1,7,15,201]", "scoring=[accuracy,f1]", "output_dir=job")
    (run,), summary = all_runs(store), runner.load("job").summary
    metrics, best = run.data.metrics, summary["best_index"]
    assert best != 3  # the last step, which MLflow shows of a series
    assert (run.info.run_id, run.info.status) == (summary["mlflow"]["run_id"], "FINISHED")
    for (metric, fold), rows in pd.read_parquet("job/folds.parquet").groupby(["metric", "fold"]):
        logged = history(store, run_id(result), f"by_k/{metric}_fold_{fold:02}")
        assert logged == list(zip([1, 7, 15, 201], rows.value, strict=True))
        assert history(store, run_id(result), f"folds/{metric}_{fold:02}") == [(0, logged[best][1])]
    curve = history(store, run_id(result), "by_k/f1_mean")
    assert [mean for _, mean in curve] == means(result, "f1")
    for part in ("mean", "std", "low", "high"):
        assert metrics[f"cv/accuracy_{part}"] == summary["best"]["scores"]["accuracy"][part]
    assert metrics["best_k"] == summary["best"]["params"]["n_neighbors"]
    assert metrics["best_cv_accuracy"] == max(means(result))
    assert metrics["test_f1"] == summary["test"]["f1"]["value"]
    note = run.data.tags["mlflow.note.content"]
    assert f"{metrics['test_accuracy']:.4f}" in note
    assert ", ".join(f"{score:.4f}" for score in result.fold_scores["accuracy"][:, best]) in note
    assert (run.data.params["preprocess"], run.data.params["cv.n_splits"]) == ("standard", "10")
    assert run.data.tags["split_fingerprint"] == summary["splits"]["fingerprint"]
    assert run.inputs.dataset_inputs[0].dataset.digest == summary["dataset"]["digest"]
    tables = {"candidates.csv", "folds.parquet"}
    assert artifacts(store, run_id(result)) == {"report.html", "config.yaml", *tables}
    assert run.info.artifact_uri.startswith(Path("outputs").absolute().as_uri())
    with closing(sqlite3.connect("outputs/mlflow.db")) as database:
        types = database.execute("SELECT DISTINCT typeof(step) FROM metrics").fetchall()
    assert types == [("integer",)]


def test_a_second_axis_gives_a_line_for_each_value_and_the_winners_under_the_usual_key(store):
    result = runner.run(*SMALL, "model.grid.weights=[uniform,distance]", "cv=loo")
    lines = {"uniform": [], "distance": []}
    for entry, mean in zip(result.summary["candidates"], means(result), strict=True):
        lines[entry["params"]["weights"]].append((entry["params"]["n_neighbors"], mean))
    for weights, line in lines.items():
        assert history(store, run_id(result), f"by_k/accuracy_mean/weights-{weights}") == line
    winners = lines[result.summary["best"]["params"]["weights"]]
    assert history(store, run_id(result), "by_k/accuracy_mean") == winners
    assert not any("fold" in key for key in all_runs(store)[0].data.metrics)


def test_other_parameters_have_axes_of_their_own(store):
    result = runner.run("dataset=iris", "model=linear", "model.grid.C=[10,0.001,0.1]", *FEW)
    scores, (run,) = means(result), all_runs(store)
    assert history(store, run_id(result), "by_candidate/accuracy_mean") == list(enumerate(scores))
    along = [history(store, run_id(result), f"by_C/{key}") for key in ("value", "accuracy_mean")]
    grid = [entry["params"]["C"] for entry in result.summary["candidates"]]
    assert [(c, mean) for (_, c), (_, mean) in zip(*along, strict=True)] == sorted(
        zip(grid, scores, strict=True)
    )
    training = history(store, run_id(result), "by_candidate/accuracy_training")
    assert training == list(enumerate(result.summary["training"]))
    assert not any(key.startswith(("by_k", "best_k")) for key in run.data.metrics)


def test_each_model_of_a_job_has_its_best_and_its_difference_from_the_winner(store):
    result = runner.run("dataset=wine", "model=knn,linear,tree", "k_grid=[1,3]", *FEW)
    (run,), summary = all_runs(store), result.info
    metrics, note = run.data.metrics, run.data.tags["mlflow.note.content"]
    assert run.info.run_name.startswith("wine knn,linear,tree ")
    assert run.data.tags["winner"].startswith(f"{summary.best.model}: ")
    for model in summary.models:
        best = summary.candidates[model.best].scores["accuracy"].mean
        assert metrics[f"models/{model.name}/accuracy_mean"] == best
        assert metrics[f"models/{model.name}/difference"] == pytest.approx(best - summary.cv.mean)
        (row,) = (line for line in note.splitlines() if line.startswith(f"| {model.name} |"))
        if model.best != summary.best_index:
            assert metrics[f"models/{model.name}/difference_low"] == model.difference.low
            assert f"{model.difference.value:+.4f} | {model.difference.low:.4f} to" in row
    assert [k for k, _ in history(store, run_id(result), "by_k/accuracy_mean")] == [1, 3]
    assert {"by_linear.C/value", "by_tree.max_depth/value"} < metrics.keys()


def test_the_diagnostics_reach_the_run(store):
    asked = ("learning_curve=true", "permutations=19", "importance=true")
    result = runner.run(*SMALL, "cv.n_splits=3", *asked)
    (run,), summary = all_runs(store), result.info
    assert run.data.metrics["permutation_p"] == summary.permutation.p
    curve = [(point.rows, point.validation) for point in summary.learning_curve]
    assert history(store, run_id(result), "by_rows/accuracy_mean") == curve
    logged = [value for key, value in run.data.metrics.items() if key.startswith("importance/")]
    assert sorted(logged) == sorted(each.value for each in summary.importance)


def test_runs_with_other_costs_say_so(store):
    for price in (1, 50):
        runner.run("k_grid=3", *FEW, "scoring=cost", "cost.fp=1", f"cost.fn={price}")
    assert views(store)["cost", "breast_cancer"][1].data.tags["vs_leader"].endswith("(other costs)")


def test_a_users_text_is_no_mark_up_in_the_description():
    summary = quick(*SMALL).info
    text = "![x](http://a.b) <img> *|_`"
    note = description(summary.replace(best=summary.best.replace(params={"a_b": text})), [])
    assert "a_b = !&#91;x&#93;(http&#58;//a.b) &#60;img&#62; &#42;&#124;&#95;&#96;" in note


def test_jobs_that_differ_have_names_that_differ(store):
    rows = pd.DataFrame({"x": range(40), "a": ["p", "q"] * 20, "b": list("rrss") * 10})
    rows.assign(x=rows.x**2 % 7 / 3).to_csv("t.csv", index=False)
    many = ("seed=1", "select=one_se", "preprocess=none", "cv=kfold")
    table = ("dataset.path=t.csv", "dataset.duplicates=keep")
    jobs = [(), ("cv=loo",), ("preprocess=none",), (*many, "nested=2"), (*many, "nested=3")]
    jobs += [(*table, "dataset.target=a"), (*table, "dataset.target=b")]
    ids = [run_id(runner.run("report=false", "k_grid=3", *job)) for job in jobs]
    names = [store.get_run(each).info.run_name for each in ids]
    assert len(set(names)) == len(jobs)
    assert names[1] == "breast_cancer knn cv=loo k_grid=[3]"


def views(client):
    """By metric and dataset, the runs of each saved view in its order."""
    experiment = client.get_experiment_by_name("cv-runner")
    found = {}
    for state in saved_views(client):
        order = [f"{state['orderByKey']} {'ASC' if state['orderByAsc'] else 'DESC'}"]
        runs = client.search_runs([experiment.experiment_id], state["searchFilter"], order_by=order)
        found[runs[0].data.tags["metric"], runs[0].data.params["dataset"]] = runs
    return found


def test_each_view_ranks_only_runs_on_one_table_target_and_metric(store):
    jobs = [
        ("dataset=wine", "k_grid=3", "preprocess=none"),
        ("dataset=wine", "k_grid=3"),
        ("dataset=diabetes", "k_grid=9"),
        ("dataset=diabetes", "k_grid=1", "seed=1"),
        ("dataset=iris", "k_grid=3"),
        ("dataset=wine", "k_grid=3", "scoring=f1"),
        ("dataset=wine", "k_grid=3", "dataset.features=[2]"),
    ]
    results = [runner.run(*job, *FEW) for job in jobs]
    ids, found = list(map(run_id, results)), views(store)
    assert {key: [ids.index(run.info.run_id) for run in runs] for key, runs in found.items()} == {
        ("accuracy", "wine"): [1, 0, 6],
        ("rmse", "diabetes"): [2, 3],
        ("accuracy", "iris"): [4],
        ("f1", "wine"): [5],
    }
    wine = [means(results[index])[0] for index in (1, 0, 6)]
    behind = [run.data.tags["vs_leader"] for run in found["accuracy", "wine"]]
    assert behind == ["leader", *(f"{score - wine[0]:+.4f}" for score in wine[1:])]
    assert found["rmse", "diabetes"][1].data.tags["vs_leader"].endswith("(other splits)")

    store.delete_run(ids[1])
    titles = [line for line in links(find_destination()).splitlines() if "http" not in line]
    assert titles[:2] == ["wine, by accuracy (2 runs)", "wine, by f1 (1 run)"]
    assert store.get_run(ids[0]).data.tags["vs_leader"] == "leader"


@pytest.mark.parametrize("tracking", ["mlflow", "none"])
def test_a_sweep_sends_its_names_leader_differences_and_report(store, capsys, tracking):
    sweep = ["-m", "dataset=wine", "k_grid=3", "cv.n_splits=3", "preprocess=none,standard"]
    assert execute([*sweep, f"tracking={tracking}", "output_dir=sweep"]) == 0
    assert tracking == "mlflow" or sync(["sweep"])
    assert "viewStateShareKey=" in capsys.readouterr().out
    ranking = json.loads(Path("sweep/sweep.json").read_text())
    leader, other = views(store)["accuracy", "wine"]
    assert [run.info.run_name for run in (other, leader)] == [
        job["name"] for job in ranking["jobs"]
    ]
    assert [run.data.tags.get("leader") for run in (leader, other)] == ["true", None]
    assert {run.data.tags["sweep_id"] for run in (leader, other)} == {ranking["sweep_id"]}
    difference = ranking["jobs"][0]["difference"]
    assert other.data.metrics["sweep/difference_high"] == difference["high"]
    assert other.data.tags["vs_leader"] == "{value:+.4f} ({low:.4f} to {high:.4f})".format(
        **difference
    )
    assert all("test_accuracy" in run.data.metrics for run in (leader, other))
    corrected = ranking["groups"][0]["corrected"]["value"]
    assert leader.data.metrics["sweep/corrected_accuracy"] == corrected
    assert "sweep_report.html" in artifacts(store, leader.info.run_id)


def test_a_sweep_that_grows_has_one_leader(store):
    sweep = ["-m", "dataset=wine", *FEW, "output_dir=sweep"]
    for grid in ("90,80", "90,80,5"):
        assert execute([*sweep, f"k_grid={grid}"]) == 0
    leaders = [run.info.run_name for run in all_runs(store) if "leader" in run.data.tags]
    assert leaders == ["k_grid=5"]

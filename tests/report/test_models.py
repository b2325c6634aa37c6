"""A job of several models, in each of its views."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import runner
from runner.config.compose import load_config
from runner.experiment import prepare
from runner.output.report.curves import curves_of
from runner.output.report.methods import methods
from runner.output.report.page import job_page
from runner.output.terminal.job import format_result
from runner.output.terminal.plan import format_plan
from tests.report.support import job, table
from tests.support import quick

THREE = ("dataset=wine", "model=knn,linear,tree", "k_grid=[1,9,99]", "cv.n_splits=5")


def test_each_models_best_is_given_with_its_difference_from_the_winner():
    result = job(*THREE)
    frame, summary = result.candidates, result.summary
    assert frame.model.tolist() == [entry["model"] for entry in summary["candidates"]]
    assert {entry["folds"] for entry in summary["candidates"]} == {5}
    best = frame[frame.best_of_model].set_index("model")
    assert best.accuracy_mean.to_dict() == frame.groupby("model").accuracy_mean.max().to_dict()
    others = best[~best.best]
    gaps = others.accuracy_mean - frame.accuracy_mean.max()
    np.testing.assert_allclose(others.difference, gaps, atol=1e-12)
    assert summary["model"]["name"] == summary["best"]["model"] == best.best.idxmax()

    lines = {line.split()[0]: line for line in format_result(result).splitlines() if line}
    rows = {row[0].split()[0]: row for row in table(job_page(result), "models")[1:]}
    for name, row in others.iterrows():
        numbers = f"{row.difference:+.4f} {row.difference_low:+.4f} to {row.difference_high:+.4f}"
        assert numbers in " ".join(lines[name].split())
        assert numbers in rows[name]
    assert "<- winner" in lines[summary["model"]["name"]]


def test_a_model_that_left_a_race_is_marked_and_not_compared():
    result = job(*THREE)
    info = result.info
    candidates = [one.replace(folds=2) if one.model == "tree" else one for one in info.candidates]
    models = [one.replace(difference=None) if one.name == "tree" else one for one in info.models]
    raced = replace(result, info=info.replace(candidates=candidates, models=models))
    shown = format_result(raced)
    assert re.search(r"(?m)^  tree .* dropped$", shown)
    assert "outlasted tree" in " ".join(shown.split())
    assert table(job_page(raced), "models")[-1][3] == "dropped"
    assert set(raced.candidates.query("model == 'tree'").folds) == {2}


def test_a_loaded_job_of_several_models_reads_the_same():
    result = runner.run(*THREE, "tracking=none", "output_dir=job", "report=false")
    assert job_page(runner.load("job")) == job_page(result)
    assert pd.read_csv("job/candidates.csv").n_neighbors.dropna().tolist() == [1, 9, 99]


def test_each_models_curve_has_its_own_axis():
    figures = job(*THREE).figures
    axes = {figures[name].axes[0].get_xlabel() for name in figures if name.startswith("curve")}
    assert axes == {"K", "C", "max_depth"}


def test_the_plan_lists_each_models_grid_and_each_engines_work():
    shown = " ".join(format_plan(prepare(load_config(THREE))).split())
    assert "knn; K=1, 9, 99 linear; C=" in shown
    assert "knn: 3 candidates x 5 splits = 15 fits" in shown


def test_the_methods_say_how_each_model_got_the_columns():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "dose": np.where(np.arange(90) % 9, random.normal(size=90), np.nan),
            "arm": random.choice(["a", "b"], 90),
            "y": random.normal(size=90),
        }
    )
    arguments = ("dataset.target=y", "model=knn,svm,gradient_boosting", "cv.n_splits=2")
    sentences = methods(quick(*arguments, data=frame).info).split(". ")
    said = {one.split(",")[0][4:]: one for one in sentences if one.startswith("For ")}
    assert "replaced by the median" in said["k-nearest neighbours"]
    assert "target was standardised" in said["support vector regression"]
    assert "left to the model" in said["gradient boosting"]
    assert "as categories" in said["gradient boosting"]


def test_pipelines_are_told_apart_by_their_names_and_steps():
    scalers = {"wide": StandardScaler(), "unit": MinMaxScaler()}
    models = {name: make_pipeline(step, KNeighborsClassifier()) for name, step in scalers.items()}
    result = runner.run("dataset=iris", "tracking=none", "output_dir=null", model=models)
    assert "a pipeline “unit” (MinMaxScaler, KNeighborsClassifier)" in methods(result.info)
    assert len(table(job_page(result), "models")) == 3


@pytest.mark.parametrize(
    ("points", "lines"), [([(1, 1), (3, 2), (5, 3)], 0), ([(1, 1), (3, 1)], 1)]
)
def test_only_candidates_that_differ_in_one_parameter_are_joined(points, lines):
    grid = [{"n_neighbors": [k], "p": [p]} for k, p in points]
    settings = ("dataset=iris", "tracking=none", "output_dir=null")
    info = runner.run(*settings, model=KNeighborsClassifier(), grid=grid).info
    curves = curves_of(info, info.models[0]).curves
    assert sum(curve.is_line for curve in curves) == lines
    assert sum(len(curve.x) for curve in curves) == len(points)

"""Published figures."""

from pathlib import Path

import pytest

from runner.config.compose import load_config
from runner.learners.final import fit_final
from runner.prepare.job import prepare
from tests.support import means, quick

POLYNOMIAL = """
model:
  estimator:
    _target_: sklearn.pipeline.Pipeline
    steps:
      - [powers, {_target_: sklearn.preprocessing.PolynomialFeatures}]
      - [line, {_target_: sklearn.linear_model.LinearRegression}]
  grid:
    powers__degree: [1, 2, 3, 4]
"""


def accuracy_on_test(*arguments):
    return quick("preprocess=none", *arguments).summary["test"]["accuracy"]["value"]


def test_breast_cancer_test_split():
    split = ["split.test=0.25", "split.stratify=false", "seed=4"]
    assert accuracy_on_test("k_grid=5", *split) == pytest.approx(128 / 143)


@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_breast_cancer_folds(engine):
    folds = ["cv=stratified_kfold", "cv.shuffle=false", "split.test=0", f"engine={engine}"]
    assert means(quick("k_grid=5", "preprocess=none", *folds)) == pytest.approx(
        [0.929762], abs=1e-6
    )


def test_optdigits(public_data):
    files = [f"dataset.path={public_data}/optdigits.tra", "dataset.target=-1"]
    job = [*files, f"dataset.test_path={public_data}/optdigits.tes", "ties=first", "cv=holdout"]
    percents = [98.00, 97.38, 97.83, 97.61, 97.89, 97.77, 97.66, 97.66, 97.72, 97.55, 97.89]
    job = prepare(load_config([*job, "k_grid=1..11", "preprocess=none"]))
    dataset, plan = job.dataset, job.plan
    models = (fit_final(*job.grid.locate(k), dataset, plan.rows(dataset)) for k in range(11))
    answers = (model.predict(dataset.features.take(plan.test)) for model in models)
    found = [100 * (values == dataset.y[plan.test]).mean() for values in answers]
    assert found == pytest.approx(percents, abs=100 / 1797 + 0.005)


def test_vowel(public_data):
    files = [
        f"dataset.path={public_data}/vowel.train",
        f"dataset.test_path={public_data}/vowel.test",
    ]
    job = [*files, "dataset.target=y", "dataset.task=classification", "k_grid=1"]
    assert accuracy_on_test(*job) == pytest.approx(260 / 462)


@pytest.mark.parametrize(
    ("model", "accuracy"),
    [("k_grid=1", 0.5), ("k_grid=3", 0.531746), ("model=naive_bayes", 150 / 252)],
)
def test_smarket(public_data, model, accuracy):
    data = [f"dataset.path={public_data}/smarket.csv", "dataset.target=Direction"]
    job = [*data, "dataset.features=[Lag1,Lag2]", "cv=time_series", "split.test=252", model]
    assert accuracy_on_test(*job) == pytest.approx(accuracy, abs=1e-6)


def test_auto(public_data):
    Path("study.yaml").write_text(POLYNOMIAL)
    data = [f"dataset.path={public_data}/auto.csv", "dataset.target=mpg"]
    job = [*data, "dataset.features=[horsepower]", "cv=loo", "split.test=0", "scoring=mse"]
    expected = [24.231514, 19.248213, 19.334984, 19.424430]
    assert means(quick("study.yaml", *job), "mse") == pytest.approx(expected, abs=1e-6)


def test_advertising(public_data):
    data = [f"dataset.path={public_data}/advertising.csv", "dataset.target=Sales"]
    model = "model.estimator._target_=sklearn.linear_model.LinearRegression"
    result = quick(*data, model, "cv=kfold", "cv.shuffle=false", "split.test=0", "preprocess=none")
    assert means(result, "rmse") == pytest.approx([1.691353], abs=1e-6)

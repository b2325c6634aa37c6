"""Each model gets the table, the target and the labels as it needs them."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

import runner
from runner.learners.labels import EncodedLabelsClassifier
from runner.messages import InputError
from tests.statistics.support import blobs, line
from tests.support import command, means, notice_codes, quick

FOLDS = ("cv.n_splits=3", "split.test=0")
SMALL = {
    "tree": ["model.estimator.max_depth=3"],
    "random_forest": ["model.estimator.n_estimators=15", "model.estimator.min_samples_leaf=20"],
    "gradient_boosting": ["model.estimator={max_iter:20,max_leaf_nodes:7,learning_rate:0.1}"],
    "lightgbm": ["model.estimator={n_estimators:30,num_leaves:7}"],
    "xgboost": ["model.estimator={n_estimators:30,max_depth:3}"],
}


def chances(logits, random):
    return (random.random(len(logits)) < 1 / (1 + np.exp(-logits))).astype(int)


def shops():
    random = np.random.default_rng(0)
    shop = random.integers(250, size=4000)
    y = chances(2 * random.normal(size=250)[shop], random)
    return pd.DataFrame({"shop": [f"s{n}" for n in shop], "x": random.normal(size=4000), "y": y})


def telling_absence():
    random = np.random.default_rng(0)
    absent = random.random(1500) < 0.4
    count = np.where(absent, np.nan, random.poisson(1, 1500))
    return pd.DataFrame({"count": count, "y": chances(3 * absent - 1.5, random)})


@pytest.mark.parametrize("make", [shops, telling_absence])
@pytest.mark.parametrize("model", SMALL)
def test_trees_keep_all_categories_and_missing_values(model, make):
    frame = make()
    job = ["dataset.target=y", "dataset.duplicates=keep", "scoring=roc_auc", *FOLDS]
    result = quick(f"model={model}", *SMALL[model], *job, data=frame)
    x = frame.drop(columns="y").apply(lambda c: c if c.dtype == float else c.astype("category"))
    plain = LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1, min_data_per_group=5)
    peer = cross_val_score(plain, x, frame.y, cv=list(result.splits()), scoring="roc_auc").mean()
    assert peer > 0.75
    assert means(result, "roc_auc")[0] > peer - 0.02
    assert result.model.predict(frame.head(3)).shape == (3,)


@pytest.mark.parametrize("model", ["gradient_boosting", "lightgbm", "xgboost"])
def test_boosters_get_categories_as_such_and_take_a_new_one(model):
    random = np.random.default_rng(0)
    kind = random.integers(6, size=900)
    frame = pd.DataFrame({"[kind]": [f"<{n}>" for n in kind], "x": random.normal(size=900)})
    result = quick(f"model={model}", *SMALL[model], "cv=holdout", data=(frame, kind % 2 == 0))
    assert result.summary["test"]["accuracy"]["value"] == 1
    assert list(result.model[0].transform(frame).dtypes == "category") == [False, True]
    assert list(result.model[:-1].get_feature_names_out()) == ["x", "[kind]"]
    assert result.model.predict(frame.head(1).assign(**{"[kind]": "new"})).dtype == bool


def test_the_unit_of_the_target_does_not_matter_to_an_svm():
    x, y = line(120)
    job = ["model=svm", "scoring=r2", *FOLDS]
    in_thousands = quick(*job, data=(x, 1e5 + 3e4 * y))
    assert means(in_thousands, "r2") == pytest.approx(
        means(quick(*job, data=(x, y)), "r2"), abs=5e-3
    )
    assert in_thousands.model.predict(x).mean() == pytest.approx(1e5, rel=0.1)


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7, 9], ["a", "b", "c", "lone"]], ids=str)
def test_xgboost_takes_any_labels_and_the_saved_model_gives_them_back(labels):
    x, codes = blobs(90, min(len(labels), 3), apart=4)
    codes[0] = len(labels) - 1
    y = np.array(labels)[codes]
    job = ["model=xgboost", *SMALL["xgboost"], "scoring=accuracy,log_loss", "output_dir=job"]
    assert means(quick(*job, *FOLDS, "report=false", data=(x, y)))[0] > 0.9
    model = runner.load("job").model
    assert (model.predict(x) == y).mean() > 0.95
    assert (model.classes_[model.predict_proba(x).argmax(axis=1)] == model.predict(x)).all()


@pytest.mark.parametrize("positive", ["case", "healthy"])
def test_a_threshold_is_on_the_positive_class(positive):
    x, y = blobs(150, 2)
    model, grid = FixedThresholdClassifier(LogisticRegression()), {"threshold": [0.1, 0.5, 0.9]}
    data = x, np.array(["case", "healthy"])[y]
    job = [f"dataset.positive={positive}", "scoring=recall,roc_auc", *FOLDS]
    result = quick(*job, data=data, model=model, grid=grid)
    low, middle, high = means(result, "recall")
    assert low > middle > high
    assert min(means(result, "roc_auc")) > 0.8


def test_a_scorer_inside_an_estimator_knows_the_positive_class():
    x, y = blobs(120, 2)
    model = TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", cv=2, thresholds=10)
    words, numbers = (
        quick("scoring=f1", "cv=kfold", *FOLDS, data=(x, labels), model=model)
        for labels in (np.array(["no", "yes"])[y], y)
    )
    assert means(words, "f1") == means(numbers, "f1")


def test_class_weights_name_the_source_labels_also_when_they_are_numbered():
    x, y = blobs(100, 2)
    labels, plain = np.array(["a", "b"])[y], LogisticRegression(class_weight={"a": 9})
    wrapped = EncodedLabelsClassifier(plain, positive="a").fit(x, labels)
    plain.fit(x, labels)
    assert wrapped.predict_proba(x) == pytest.approx(plain.predict_proba(x), abs=1e-3)
    assert wrapped.decision_function(x) == pytest.approx(plain.decision_function(x), abs=1e-2)


def test_only_the_candidates_without_probabilities_are_calibrated():
    job, steps = ["scoring=log_loss", *FOLDS], Pipeline([("fit", LogisticRegression())])
    both = quick(
        *job, "preprocess=standard", model=steps, grid={"fit": [LogisticRegression(), SVC()]}
    )
    alone = [quick(*job, f"model={name}", "model.estimator.C=1") for name in ("linear", "svm")]
    assert means(both, "log_loss") == pytest.approx([means(r, "log_loss")[0] for r in alone], 1e-2)
    assert [entry["params"]["fit"] for entry in both.summary["candidates"]] == [
        "LogisticRegression()",
        "SVC()",
    ]


def test_a_loss_in_the_grid_gives_probabilities_as_a_fixed_one_does():
    job = ["model.estimator._target_=sklearn.linear_model.SGDClassifier", "scoring=brier", *FOLDS]
    axis, fixed = (quick(*job, f"model.{part}.loss=log_loss") for part in ("grid", "estimator"))
    assert means(axis, "brier") == means(fixed, "brier")
    assert "calibrated" not in notice_codes(axis)


def test_estimators_in_a_grid_and_splitters_in_an_estimator_are_seeded():
    forest = RandomForestClassifier(3)
    tuned = TunedThresholdClassifierCV(
        LogisticRegression(), cv=KFold(2, shuffle=True), thresholds=5
    )
    job = {"model": Pipeline([("fit", forest)]), "grid": {"fit": [forest, tuned]}}
    first, again = (quick("scoring=f1,brier", *FOLDS, data=blobs(90, 2), **job) for _ in range(2))
    pd.testing.assert_frame_equal(first.scores, again.scores)
    assert (forest.random_state, tuned.cv.random_state) == (None, None)


def test_lightgbm_is_quiet_and_takes_its_further_parameters():
    job = ["model=lightgbm", *SMALL["lightgbm"], "tracking=none", "output_dir=null", *FOLDS]
    done = command(*job, "model.grid.max_bin=2,255", "n_jobs=1")
    assert (done.returncode, done.stderr) == (0, "")
    assert "[LightGBM]" not in done.stdout
    with pytest.raises(runner.InputError, match="Did you mean max_bin"):
        quick(*job, "model.grid.max_binn=2")


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="counts threads in /proc")
@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_boosters_keep_to_the_core_budget(model):
    code = f"""
import os, runner, {model}, numpy as np
x = np.random.default_rng(0).normal(size=(4000, 8))
job = "tracking=none output_dir=null n_jobs=1 cv=holdout".split()
runner.run(*job, "model=tree", data=(x, x[:, 0] * x[:, 1]))
before = len(os.listdir("/proc/self/task"))
runner.run(*job, "model={model}", *{SMALL[model]}, data=(x, x[:, 0] * x[:, 1]))
assert len(os.listdir("/proc/self/task")) <= before
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_raw_hands_over_the_typed_frame():
    frame = telling_absence().head(300).assign(town=["Ås", "Bø", None] * 100)
    Path("t.csv").write_text(frame.to_csv(index=False))
    job = ["dataset.path=t.csv", "dataset.target=y", "dataset.duplicates=keep", "preprocess=raw"]
    model = quick(*job, "model=lightgbm", *SMALL["lightgbm"], "cv=holdout").model
    assert model[-1].feature_name_ == ["count", "town"]
    table = model[0].transform(pd.read_csv("t.csv"))
    assert list(table.town.cat.categories) == ["Bø", "Ås"]
    assert table.isna().sum().tolist() == frame.drop(columns="y").isna().sum().tolist()


def test_the_matrix_has_readable_column_names():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.normal(size=60), "town": ["a", "b", None] * 20})
    frame = frame.assign(note=["big size", "small size"] * 30, y=random.integers(2, size=60))
    job = ["dataset.target=y", "dataset.text=note", "model=linear", "cv=holdout"]
    assert list(quick(*job, data=frame).model[:-1].get_feature_names_out()) == [
        *("size", "town=a", "town=b", "town=(missing)"),
        *("note:big", "note:size", "note:small"),
    ]


@pytest.mark.parametrize(
    ("model", "cells", "cause"),
    [
        ("logistic", ["a", "b", "c"], "takes only numbers, and gets the column 'c'"),
        ("knn", [1.5, np.nan, 0.3], "takes no missing values, and gets those of the column 'c'"),
        ("gradient_boosting", pd.date_range("2020", periods=3), "takes only numbers"),
        ("gradient_boosting", ["a", "b", None], None),
        ("tree", [1.5, np.nan, 0.3], None),
    ],
)
@pytest.mark.parametrize("form", ["raw", "given"])
def test_a_table_that_a_model_cannot_take_as_it_is_is_refused_first(model, cells, cause, form):
    random = np.random.default_rng(0)
    column = pd.Series(cells, dtype="category" if isinstance(cells[0], str) else None)
    x = pd.DataFrame({"x": random.random(60), "c": column.array[random.integers(3, size=60)]})
    job = partial(quick, f"preprocess={form}", "cv=holdout", model=model, data=(x, x.x > 0.5))
    if cause is None:
        assert job().info.test
    else:
        with pytest.raises(InputError, match=cause):
            job()


def test_xgboosts_exact_method_gets_its_categories_one_hot():
    x = pd.DataFrame({"c": np.resize(list("abc"), 60), "x": np.random.default_rng(0).random(60)})
    settings = "model=xgboost", "model.estimator.tree_method=exact", "search.n=1", "cv=holdout"
    assert (
        quick(*settings, data=(x, (x.c == "a") | (x.x > 0.9))).summary["test"]["accuracy"]["value"]
        > 0.8
    )

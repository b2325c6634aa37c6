"""The rounds, tree and SVM engines: what they share, what they leave alone, and their own cases."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import model_selection
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.svm import SVC, SVR, NuSVC, NuSVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import runner
from runner.config.compose import load_config
from runner.engines import boosters, refit, svm, tree
from runner.learners.fitting import watched
from runner.parallel import processes
from runner.parallel.workers import Workers
from runner.prepare.job import prepare
from runner.prepare.objects import from_keywords
from tests.engines.test_contract import Job, assert_alike
from tests.support import quick

MANY = [6, 1, 2, 3, 4, 5, 5]


def table(classes, rows=160, text=False, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3))).add_prefix("x")
    colour = random.choice(["red", "green", "blue"], rows)
    signal = frame.x0 + frame.x1 + (colour == "red") + random.normal(size=rows)
    codes = (signal.rank().astype(int) - 1) * classes // rows
    frame["y"] = np.array(["a", "b", "c"])[codes] if classes else np.exp(signal / 2)
    frame["colour"] = [f"{c} thing no{n % 7}" for n, c in enumerate(colour)] if text else colour
    return frame


def assignment(model, grid, frame, *more):
    words = ["dataset.target=y", "cv=kfold", "cv.n_splits=2", "preprocess=standard", *more]
    [part] = prepare(load_config([*words, from_keywords(model, grid)]), frame).assignments
    return part


def assert_like_refit(part, engine, tolerance=1e-9, cores=1):
    assert engine == part.engine.NAME
    classes = part.problem.dataset.classes
    job = Job(engine, "", 0 if classes is None else len(classes), tolerance)
    found = part.engine.predict(part.problem, Workers(cores))
    assert_alike(found, refit.predict(part.problem, Workers(1)), job)


@pytest.fixture
def fits(monkeypatch):
    """The models that get fitted."""
    seen = []

    def noted(fit):
        return lambda *given: seen.append(model := fit(*given)) or model

    monkeypatch.setattr(refit.Fits, "fitted", noted(refit.Fits.fitted))
    monkeypatch.setattr(boosters, "fit", noted(boosters.fit))
    monkeypatch.setattr(processes, "IDLE_POOL_SECONDS", 100)  # so all fits are in this process
    return seen


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (LGBMClassifier(min_child_samples=5), 2),
        (LGBMClassifier(min_child_samples=5, subsample=0.7, subsample_freq=2), 3),
        (LGBMClassifier(min_child_samples=5, objective="multiclassova"), 3),  # no usual link
        (LGBMClassifier(min_child_samples=5, sigmoid=2.0, scale_pos_weight=3), 2),
        (LGBMRegressor(min_child_samples=5, objective="poisson"), 0),
        (LGBMRegressor(min_child_samples=500), 0),  # which stops after one round
        (XGBClassifier(max_depth=2, subsample=0.7, scale_pos_weight=3), 2),
        (XGBClassifier(max_depth=2, num_parallel_tree=2, colsample_bytree=0.5), 3),
        (XGBRegressor(max_depth=2, objective="reg:gamma"), 0),
        (XGBClassifier(max_depth=2, objective="multi:softmax", tree_method="approx"), 3),
        (LGBMClassifier(min_child_samples=5, class_weight={"a": 3}, scale_pos_weight=2), 2),
        (GradientBoostingClassifier(subsample=0.7), 3),
        (GradientBoostingRegressor(n_iter_no_change=1, learning_rate=1), 0),
        (ExtraTreesRegressor(), 0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_number_of_rounds_is_read_off_one_fit(model, classes, fits):
    more = ["scoring=log_loss"] * bool(classes) + ["dataset.positive=a"] * (classes == 2)
    part = assignment(model, {"n_estimators": MANY}, table(classes), *more)
    assert_like_refit(part, "rounds", 1e-6 if "XGB" in type(model).__name__ else 1e-9)
    assert len(fits) == 2 + 2 * len(MANY)


@pytest.mark.parametrize("model", [RandomForestClassifier(), LGBMClassifier(), XGBClassifier()])
def test_rounds_on_text(model):
    more = ["dataset.text=colour", "scoring=log_loss"]
    part = assignment(model, {"n_estimators": MANY}, table(2, text=True), *more)
    assert_like_refit(part, "rounds", 1e-6)


@pytest.mark.parametrize(
    ("model", "new_bins", "library"),
    [
        (LGBMClassifier(subsample_freq=1), {"min_child_samples": [5, 35]}, "_lightgbm_bins"),
        (XGBClassifier(), {"max_bin": [4, 256]}, "_xgboost_bins"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_fold_is_binned_once_for_all_that_share_bins(model, new_bins, library, monkeypatch):
    binned, bin_columns = [], getattr(boosters, library)
    monkeypatch.setattr(boosters, library, lambda *given: binned.append(1) or bin_columns(*given))
    grid = {"colsample_bytree": [0.5, 1], "max_depth": [1, 3], "subsample": [0.6, 1]} | new_bins
    part = assignment(model.set_params(n_estimators=4), grid, table(3), "scoring=log_loss")
    assert_like_refit(part, "rounds", 1e-6)
    assert len(binned) == 2 * 2


def test_xgboost_shares_no_bins_that_depend_on_the_fit():
    model = XGBRegressor(tree_method="approx", n_estimators=3)
    assert_like_refit(assignment(model, {"subsample": [0.5, 1]}, table(0)), "rounds", 1e-6)


def test_a_booster_that_names_columns_gets_them():
    frame, model = table(0), XGBRegressor(monotone_constraints={"x0": 1})
    data = frame[["x0", "x1"]], frame.y
    result = quick("cv.n_splits=2", data=data, model=model, grid={"n_estimators": [1, 2]})
    assert list(result.model[-1].feature_names_in_) == ["x0", "x1"]


def test_the_search_classes_leave_numbered_categories_to_the_booster():
    frame = table(0)
    codes = np.arange(len(frame)) % 3
    frame["y"] = 5 * frame.x0 + 3 * (codes == 1)  # the first round does not show the difference
    x = frame[["x0"]].assign(code=pd.Categorical(codes))
    given = LGBMRegressor(num_leaves=2, min_data_per_group=5, verbose=-1), {"n_estimators": [1, 60]}
    ours, theirs = (
        home.GridSearchCV(*given, cv=2).fit(x, frame.y) for home in (runner, model_selection)
    )
    assert list(ours.cv_results_["mean_test_score"]) == list(theirs.cv_results_["mean_test_score"])


def test_a_run_that_stops_early_stays_as_it_was(fits):
    model = HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=1, learning_rate=1)
    assert_like_refit(assignment(model, {"max_iter": [1, 30, 40]}, table(2)), "rounds")
    assert fits[0].n_iter_ < 30


def test_a_booster_that_is_told_of_the_positive_class():
    model = HistGradientBoostingClassifier(scoring="f1")
    part = assignment(model, {"max_iter": [1, 3]}, table(2), "dataset.positive=a")
    assert_like_refit(part, "rounds")


def test_an_even_chance_goes_to_the_class_that_the_booster_gives_it():
    frame = table(2).assign(x0=np.arange(160) // 2, y=np.arange(160) % 2)[["x0", "y"]]
    model, more = GradientBoostingClassifier(), ["dataset.group=g", "split.test=0"]
    part = assignment(model, {"n_estimators": [1, 2]}, frame.assign(g=frame.x0), *more)
    assert_like_refit(part, "rounds")


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(boosting_type="dart"),
        LGBMRegressor(num_iterations=3),
        XGBRegressor(booster="dart"),
        XGBRegressor(booster="gblinear"),
        type("Own", (LGBMRegressor,), {})(),
    ],
)
def test_rounds_that_do_not_add_up_are_refitted(model):
    assert assignment(model, {"n_estimators": [1, 2]}, table(0)).engine is refit


def test_only_the_candidates_that_can_share_a_fit_do(fits):
    grid = {"boosting_type": ["gbdt", "dart"], "n_estimators": [3, 9]}
    part = assignment(LGBMRegressor(drop_rate=0.9, skip_drop=0), grid, table(0))
    assert_like_refit(part, "rounds")
    assert len(fits) == 2 * 3 + 2 * 4


@pytest.mark.parametrize("classes", [2, 3])
def test_a_cut_tree_is_the_shallow_tree(classes, fits, monkeypatch):
    monkeypatch.setattr(tree, "MIN_CELLS", 0)
    model = DecisionTreeClassifier(min_samples_leaf=25, class_weight={"a": 1.1, "b": 0.93})
    frame = table(classes, rows=1000).drop(columns="colour")
    part = assignment(model, {"max_depth": [3, 1, 2]}, frame, "scoring=log_loss")
    assert_like_refit(part, "tree")
    assert len(fits) == 2 + 2 * 3


@pytest.mark.parametrize(
    "fixed",
    [{"max_features": 1}, {"splitter": "random"}, {"max_leaf_nodes": 5}, {"ccp_alpha": 0.1}],
)
def test_trees_whose_top_depends_on_the_rest_are_refitted(fixed, monkeypatch):
    monkeypatch.setattr(tree, "MIN_CELLS", 0)
    part = assignment(DecisionTreeRegressor(**fixed), {"max_depth": [1, 2]}, table(0))
    assert part.engine is refit


@pytest.mark.parametrize(("rows", "engine"), [(500, refit), (50_000, tree)])
def test_small_trees_are_refitted_so_that_ties_fall_as_in_scikit_learn(rows, engine):
    part = assignment(DecisionTreeRegressor(), {"max_depth": [1, 2]}, table(0, rows))
    assert part.engine is engine


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize(
    ("model", "grid", "classes"),
    [
        (SVC(coef0=0.5), {"kernel": ["linear", "poly", "sigmoid"], "C": [0.1, 0.3, 1]}, 2),
        (SVC(class_weight="balanced"), {"gamma": ["auto", 0.3], "C": [1, 3, 10]}, 3),
        (NuSVC(), {"nu": [0.3, 0.4, 0.5]}, 2),
        (SVR(), {"epsilon": [0.1, 0.2, 0.3]}, 0),
    ],
)
def test_kernels(model, grid, classes, text, fits):
    more = ["dataset.text=colour"] * text + ["scoring=roc_auc"] * bool(classes)
    assert_like_refit(assignment(model, grid, table(classes, text=text), *more), "svm", 1e-7)
    assert getattr(fits[0], "regressor", fits[0]).kernel == "precomputed"


@pytest.mark.parametrize(
    ("model", "classes", "count"),
    [
        (SVC(gamma=30), 3, 2),
        (SVR(gamma=30), 0, 2),
        (SVC(gamma=30, class_weight={"a": 0.001}), 2, 4),  # whose rows are bounded up to C=1,000
        (NuSVR(gamma=30, max_iter=2000), 0, 4),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_fit_for_a_c_that_cannot_matter(model, classes, count, fits):
    more = ["scoring=roc_auc"] * bool(classes)
    part = assignment(model, {"C": [1000, 0.1, 100, 300]}, table(classes), *more)
    assert_like_refit(part, "svm", 1e-7)
    assert len(fits) == 2 * count + 2 * 4


def test_spare_cores_each_take_some_values_of_c(fits):
    part = assignment(SVC(), {"C": [1, 2, 3, 4, 5, 6]}, table(2), "scoring=roc_auc")
    assert_like_refit(part, "svm", 1e-7, cores=4)
    assert [model.kernel for model in fits].count("precomputed") == 12


def test_no_matrix_where_distances_would_lose_their_digits(fits):
    frame = table(2).assign(x2=lambda frame: frame.x2 + 1e7)
    part = assignment(
        SVC(gamma=0.3), {"C": [1, 3, 10]}, frame, "preprocess=none", "scoring=roc_auc"
    )
    assert_like_refit(part, "svm")
    assert fits[0].kernel == "rbf"


@pytest.mark.parametrize(("gap", "kernel"), [(0, "precomputed"), (30, "rbf")])
def test_no_matrix_for_a_few_support_vectors(gap, kernel, fits):
    frame = table(2, rows=2100).drop(columns="colour")
    frame[["x0", "x1", "x2"]] += gap * (frame[["y"]] == "a").to_numpy()
    svm.predict(assignment(SVC(), {"C": [1, 3, 10]}, frame).problem, Workers(2))
    assert {model.kernel for model in fits} == {kernel}


def test_no_matrix_past_the_cap_or_for_calibration(monkeypatch):
    given = SVC(), {"C": [1, 3, 10]}, table(2)
    assert assignment(*given, "scoring=log_loss").engine is refit
    problem = assignment(*given).problem
    monkeypatch.setattr(svm, "MAX_TOTAL_BYTES", 8 * 64 * 128)
    assert svm.predict(problem, Workers(1)).engine == svm.METHOD
    assert svm.predict(problem, Workers(2)).engine == refit.METHOD
    monkeypatch.setattr(svm, "MAX_KERNEL_BYTES", 1000)
    assert assignment(*given).engine is refit


def test_each_thread_hears_its_own_warnings():
    before, inside, first_left = warnings.showwarning, threading.Barrier(2), threading.Event()

    def fit(number):
        heard = []
        with watched("A fit", heard):
            inside.wait()
            if number:
                first_left.wait()
            warnings.warn(f"from {number}", stacklevel=1)
        first_left.set()
        return heard

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fit, range(2))) == [["UserWarning: from 0"], ["UserWarning: from 1"]]
    assert warnings.showwarning is before

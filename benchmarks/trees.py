"""Boosting, forests, trees and SVMs against the loops that an expert writes, on 10 folds.

python -m benchmarks.trees [WORD ...] runs the cases whose names hold one of the words.
"""

import sys
from contextlib import suppress
from functools import partial

import lightgbm
import numpy as np
import xgboost
from joblib import Parallel, delayed
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

import runner
from benchmarks.timing import seconds, table

JOB = ["split.test=0", "cv=kfold", "tracking=none", "output_dir=null"]
FOLDS = KFold(10, shuffle=True, random_state=0)
ROUNDS, CS = [25, 50, 100, 200, 400], [0.1, 1, 10, 100]


def classes(rows, columns):
    return make_classification(rows, columns, n_informative=min(columns // 2, 16), random_state=0)


def numbers(rows, columns):
    x, y = make_friedman1(rows, columns, noise=1, random_state=0)
    return x, (y - y.mean()) / y.std()


def by_fold(fit, backend, x, y):
    """The folds side by side, each on one core, which beats one fit on all cores."""

    def one(train, held_out):
        scaler = StandardScaler().fit(x[train])
        found = fit(scaler.transform(x[train]), y[train], scaler.transform(x[held_out]))
        return [np.mean((y_pred - y[held_out]) ** 2) for y_pred in found]

    return Parallel(-1, backend=backend)(delayed(one)(*split) for split in FOLDS.split(x))


def lightgbm_cv(x, y):
    data = lightgbm.Dataset(x, y)
    for leaves in (7, 31):
        params = {"objective": "binary", "learning_rate": 0.05, "num_leaves": leaves, "verbose": -1}
        lightgbm.cv(
            params | {"metric": "binary_error"}, data, ROUNDS[-1], folds=list(FOLDS.split(x))
        )


def lightgbm_fits(x, y, new):
    data = lightgbm.Dataset(x, y)
    for leaves in (7, 31):
        params = {"objective": "binary", "learning_rate": 0.05, "num_leaves": leaves, "verbose": -1}
        model = lightgbm.train(params | {"n_jobs": 1}, data, ROUNDS[-1], keep_training_booster=True)
        yield from (model.predict(new, num_iteration=n, num_threads=1) > 0.5 for n in ROUNDS)


def xgboost_fits(x, y, new):
    data = xgboost.QuantileDMatrix(x, y, nthread=1)
    for depth in (3, 6):
        params = {"objective": "binary:logistic", "eta": 0.05, "max_depth": depth, "nthread": 1}
        model = xgboost.train(params, data, ROUNDS[-1])
        yield from (model.inplace_predict(new, iteration_range=(0, n)) > 0.5 for n in ROUNDS)


def histogram_fits(x, y, new):
    for leaves in (7, 31):
        model = HistGradientBoostingClassifier(max_leaf_nodes=leaves, max_iter=50)
        yield from model.fit(x, y).staged_predict(new)


def forest_fits(x, y, new):
    model = RandomForestClassifier(warm_start=True, random_state=0)
    return (model.set_params(n_estimators=n).fit(x, y).predict(new) for n in (10, 25, 50, 100))


def tree_fits(x, y, new):
    x = np.asfortranarray(x, np.float32)
    return (DecisionTreeClassifier(max_depth=d).fit(x, y).predict(new) for d in (2, 4, 6, 10, None))


def svm_fits(kind, x, y, new):
    return (kind(C=c).fit(x, y).predict(new) for c in CS)


def kernel_fits(kind, x, y, new):
    kernel, new = rbf_kernel(x), rbf_kernel(new, x)
    return (kind(C=c, kernel="precomputed").fit(kernel, y).predict(new) for c in CS)


def in_threads(fit, *given):
    return partial(by_fold, partial(fit, *given), "threading")


def in_processes(fit):
    return partial(by_fold, fit, "loky")


def svm_loops(kind):
    loops = {
        "a fit for each C": in_threads(svm_fits, kind),
        "a precomputed kernel": in_threads(kernel_fits, kind),
    }
    with suppress(ImportError):
        from sklearnex import svm

        loops["scikit-learn-intelex"] = partial(
            by_fold, partial(svm_fits, getattr(svm, kind.__name__)), "loky"
        )
    return loops


LIGHTGBM = {"`lightgbm.cv`": lightgbm_cv, "`lightgbm.train`": in_threads(lightgbm_fits)}
EVERY_ROUND = {"model.grid.n_estimators": range(1, ROUNDS[-1] + 1)}
HISTOGRAM = {"model.grid.max_iter": [10, 25, 50]}
FOREST = {"model.grid.n_estimators": [10, 25, 50, 100], "model.estimator.min_samples_leaf": 1}
CASES = [  # name, model, further settings, table, loops
    ("LightGBM", "lightgbm", {}, classes(1500, 10), LIGHTGBM),
    ("LightGBM, all 400 numbers of rounds", "lightgbm", EVERY_ROUND, classes(1500, 10), LIGHTGBM),
    ("XGBoost", "xgboost", {}, classes(2000, 10), {"`xgboost.train`": in_threads(xgboost_fits)}),
    (
        "Histogram boosting",
        "gradient_boosting",
        HISTOGRAM,
        classes(5000, 20),
        {"`staged_predict`": in_processes(histogram_fits)},
    ),
    (
        "Forest",
        "random_forest",
        FOREST,
        classes(1500, 10),
        {"warm start": in_processes(forest_fits)},
    ),
    ("Tree", "tree", {}, classes(10_000, 20), {"a fit for each depth": in_threads(tree_fits)}),
    ("SVC", "svm", {}, classes(2500, 10), svm_loops(SVC)),
    ("SVC", "svm", {}, classes(2500, 64), svm_loops(SVC)),
    ("SVC", "svm", {}, classes(2000, 256), svm_loops(SVC)),
    ("SVR", "svm", {}, numbers(1500, 64), svm_loops(SVR)),
]


def compare(name, model, settings, data, loops, timed):
    """`timed` keeps the loops' times, for the cases that share them."""
    ours = seconds(lambda: runner.run(*JOB, f"model={model}", settings, data=data), 2, budget=2)
    for title, loop in loops.items():
        key = loop, data[0].shape
        if key not in timed:
            timed[key] = seconds(partial(loop, *data), 2, budget=2)
        shape, theirs = "{:,} x {}".format(*data[0].shape), timed[key]
        yield name, shape, title, f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.2f}x"


def main():
    # Start the worker processes, which both sides use, and load the libraries in them.
    in_processes(forest_fits)(*classes(50, 4))
    Parallel(-1)(delayed(exec)("import runner.engines.dispatch", {}) for _ in range(8))
    runner.run(*JOB, "model=tree", data=classes(50, 4))
    words = [word.lower() for word in sys.argv[1:]] or [""]
    cases = (case for case in CASES if any(word in case[0].lower() for word in words))
    timed = {}
    table(
        ["Model", "Table", "Loop", "Its time", "cv-runner", "Speed-up"],
        (row for case in cases for row in compare(*case, timed)),
    )


if __name__ == "__main__":
    main()

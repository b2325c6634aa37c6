"""Do the intervals, the corrected scores and the paired tests keep their promises?

A simulation through the product's own splits, engine and scoring. It is seeded and times nothing.

    python -m benchmarks.coverage [DRAWS]
"""

import sys
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
from scipy import stats
from scipy.spatial import cKDTree
from threadpoolctl import threadpool_limits

from benchmarks.timing import table
from runner.config.compose import load_config
from runner.core import cross_validate
from runner.inference.compare import compare
from runner.parallel.workers import Workers
from runner.prepare.job import prepare

KS = (1, 15)
FRESH_ROWS = 8000  # on which the true score is measured
GROUP_SIZE = 4
PLANS = {
    "10-fold": ("cv=kfold",),
    "5 x 10-fold": ("cv=kfold", "cv.repeats=5"),
    "leave-one-out": ("cv=loo",),
    "groups": ("cv=kfold", "dataset.group=2", "split.stratify=false"),
}
# The distance between the means of two Gaussian classes; None is regression.
PROBLEMS = {"0.5": 0.0, "0.75": 1.6, "0.98": 4.3, "regression": None}


@cache
def prepared(rows, regression, *arguments):
    """A job on stand-in rows. Reading and splitting them anew would be most of each draw's cost."""
    fixed = ("tracking=none", "output_dir=null", "split.test=0", "preprocess=none", "n_jobs=1")
    size = GROUP_SIZE if "dataset.group=2" in arguments else 1
    x, y = draw(np.random.default_rng(0), rows, None if regression else 0.0, size)
    data = np.column_stack([x, np.arange(rows) // size]) if size > 1 else x
    labels = y if regression else halves(rows)
    return prepare(load_config((*fixed, *arguments)), (data, labels))


def evaluated(data, *arguments):
    x, y = data
    job = prepared(len(y), y.dtype == float, *arguments)
    job = replace(job, dataset=replace(job.dataset, numbers=x, y=y))
    return cross_validate(job, Workers(1)).evaluation


def halves(rows):
    """The labels that stratified folds are made for."""
    return np.arange(rows) * 2 // rows


def draw(rng, rows, distance, group_size=1):
    """Two columns and a target. A group shares its class, and 80% of the other variance."""
    group = np.arange(rows) // group_size
    noise = np.sqrt(0.8) * rng.normal(size=(rows, 3))[group]
    noise += np.sqrt(0.2) * rng.normal(size=(rows, 3))
    if distance is None:
        y = noise[:, 0] + noise[:, 2]
    else:
        y = rng.integers(2, size=rows)[group]
        noise[:, 0] += distance * y
    return noise[:, :2].copy(), y


def true_scores(data, fresh, regression):
    """What the model that is fitted on all rows scores on new ones, for each K."""
    (x, y), (new_x, new_y) = data, fresh
    neighbours = y[cKDTree(x).query(new_x, max(KS))[1]]
    votes = np.array([neighbours[:, :k].mean(axis=1) for k in KS])
    if regression:
        return {"rmse": np.sqrt(np.mean((votes - new_y) ** 2, axis=1))}
    ones, ranks = new_y.sum(), stats.rankdata(votes, axis=1)
    auc = (ranks @ new_y / ones - (ones + 1) / 2) / (len(new_y) - ones)
    return {"accuracy": np.mean((votes > 0.5) == new_y, axis=1), "roc_auc": auc}


def textbook(scores):
    """The plain t interval over folds, which under leave-one-out is Wald's. None if pooled."""
    if scores.pooled:
        return np.full((2, len(KS)), np.nan)
    margin = stats.t.ppf(0.975, len(scores.folds) - 1) * stats.sem(scores.folds)
    return scores.mean - margin, scores.mean + margin


def coverage(rows, distance, plans, draws):
    """{(plan, metric): (K, [truth, coverage, width, textbook coverage, textbook width])}"""
    rng, seen = np.random.default_rng(rows), {}
    scoring = "scoring=rmse" if distance is None else "scoring=[accuracy,roc_auc]"
    for _, size in product(range(draws), sorted({_group_size(plan) for plan in plans})):
        data = draw(rng, rows, distance, size)
        truths = true_scores(data, draw(rng, FRESH_ROWS, distance), distance is None)
        for plan in (plan for plan in plans if _group_size(plan) == size):
            found = evaluated(data, *PLANS[plan], scoring, f"k_grid={list(KS)}")
            for metric, scores in found.scores.items():
                truth = truths[metric]
                ours, theirs = (
                    _judge(truth, scores.low, scores.high),
                    _judge(truth, *textbook(scores)),
                )
                seen.setdefault((plan, metric), []).append([truth, *ours, *theirs])
    return {key: np.mean(values, axis=0).T for key, values in seen.items()}


def _group_size(plan):
    return GROUP_SIZE if plan == "groups" else 1


def _judge(truth, low, high):
    return np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high)), high - low


def coverage_rows(draws):
    for (name, distance), rows in product(PROBLEMS.items(), (100, 1000)):
        cells = coverage(rows, distance, PLANS, draws)
        metrics = dict.fromkeys(metric for _, metric in cells)
        for metric, (place, k) in product(metrics, enumerate(KS)):
            found = [cells[plan, metric][place] for plan in PLANS]
            yield name, metric, f"{rows:,}", k, f"{found[0][0]:.3f}", *map(_cell, found)


def _cell(figures):
    _, ours, width, theirs, their_width = figures
    beside = "" if np.isnan(theirs) else f" / {theirs:.2f} ({their_width:.3f})"
    return f"**{ours:.3f}** ({width:.3f}){beside}"


def on_noise(rows, metric, draws):
    """The mean best, corrected and nested scores of 15 K, and how often the last two cover 0.5."""
    rng, seen = np.random.default_rng(rows), []
    for _ in range(draws):
        data = rng.normal(size=(rows, 2)), halves(rows)
        found = evaluated(data, "k_grid=1..29:2", "nested=5", f"scoring={metric}")
        fair = found.corrected[metric], found.nested.scores[metric]
        covers = [one.low <= 0.5 <= one.high for one in fair]
        seen.append([found.scores[metric].mean[found.best], *(one.value for one in fair), *covers])
    return np.mean(seen, axis=0)


def false_alarms(strategy, distance, grids, draws, rows=100):
    """How often two jobs differ, each of which sees its own, equally useful pair of columns."""
    rng, y, alarms = np.random.default_rng(0), halves(rows), 0
    for _ in range(draws):
        tables = rng.normal(size=(2, rows, 2)) + [distance, 0] * y[:, None]
        jobs = zip(tables, grids, strict=True)
        found = compare([evaluated((x, y), *strategy, f"k_grid={ks}").evidence for x, ks in jobs])
        alarms += found.differences[1 - found.leader].significant
    return alarms / draws


def alarm_rows(draws):
    strategies = {name: plan for name, plan in PLANS.items() if name != "groups"}
    cases = (1.6, ("1", "1")), (1.6, ("1..29:2", "1..29:2")), (0.0, ("1..29:2", "5"))
    for name, strategy in (strategies | {"hold-out": ("cv=holdout",)}).items():
        yield name, *(f"{false_alarms(strategy, *case, draws):.3f}" for case in cases)


def main(draws=250):
    print(f"Coverage (mean width) of 95% intervals, ours / the textbook's; {draws} draws.\n")
    table(["Problem", "Metric", "Rows", "K", "Truth", *PLANS], coverage_rows(draws))
    print("Pure noise, where chance is 0.5.\n")
    table(
        ["Metric", "Rows", "Best", "Corrected", "Nested", "Corrected covers", "Nested covers"],
        (
            (metric, rows, *(f"{figure:.3f}" for figure in on_noise(rows, metric, draws)))
            for metric, rows in (("accuracy", 60), ("accuracy", 200), ("roc_auc", 100))
        ),
    )
    print("False alarms of compare at the 5% level, on 100 rows.\n")
    table(["Splits", "K=1 twice", "15 K twice", "15 K against one, on noise"], alarm_rows(draws))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))

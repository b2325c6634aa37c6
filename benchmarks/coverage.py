"""Do the scores, intervals, corrections and paired tests keep their promises?

A seeded simulation that times nothing. benchmarks/coverage.md is its output.

    python -m benchmarks.coverage [DRAWS [TABLE ...]]
"""

import sys
from collections import defaultdict
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.simulation import (
    Models,
    Problem,
    as_predictions,
    evaluated,
    held_out_predictions,
    job_for,
    true_scores,
)
from benchmarks.timing import table
from runner.inference import intervals
from runner.inference.compare import compare, corrected_over
from runner.inference.evaluate import score_test

FOUR = Models((1, 15), others=True)
MANY_K = Models(tuple(range(1, 30, 2)))
UNEVEN = (100, 70, 50, 40, 30, 30, 20, 20, 20, 20)
FOR_NUMBERS, FOR_CLASSES = ("rmse", "r2"), ("accuracy", "roc_auc")
FOR_RARE = ("precision", "recall", "f1", "average_precision")


def folds(*counts, name="auto"):
    return {f"{count}-fold": (f"cv={name}", f"cv.n_splits={count}") for count in counts}


USUAL = folds(3, 5, 10)
MORE = {"3 x 5-fold": ("cv.n_splits=5", "cv.repeats=3"), "hold-out": ("cv=holdout",)}
GROUPED = folds(3, 10, name="kfold")
FORWARD = {"forward": ("cv=time_series",)}
VALIDATED = {
    "noise, 100 rows": (Problem(100, 0.0), FOR_CLASSES, USUAL | MORE),
    "accuracy 0.75, 300 rows": (Problem(300, 1.6), FOR_CLASSES, USUAL | MORE),
    "accuracy 0.75, 60 rows": (Problem(60, 1.6), FOR_CLASSES, {"leave-one-out": ("cv=loo",)}),
    "accuracy 0.98, 300 rows": (Problem(300, 4.3), FOR_CLASSES, USUAL),
    "checkerboard, 300 rows": (Problem(300, 0.0, checkerboard=True), ("accuracy",), USUAL),
    "25 positives in 300": (Problem(300, 1.6, share=1 / 12), FOR_RARE, folds(5, 10)),
    "50 positives in 400": (Problem(400, 1.6, share=1 / 8), FOR_RARE, folds(3, 10)),
    "line, 300 rows": (Problem(300), FOR_NUMBERS, USUAL),
    "log-normal noise, 300 rows": (Problem(300, noise="log-normal"), FOR_NUMBERS, folds(3, 10)),
    "classes, 60 groups of 4": (
        Problem(240, 1.0, groups=(4,) * 60, shared=0.8),
        FOR_CLASSES,
        GROUPED,
    ),
    "classes, 10 uneven groups": (
        Problem(400, 1.0, groups=UNEVEN, shared=0.3),
        FOR_CLASSES,
        GROUPED,
    ),
    "line, 10 uneven groups": (Problem(400, groups=UNEVEN, shared=0.3), FOR_NUMBERS, GROUPED),
    "line, autocorrelation 0.7": (Problem(400, memory=0.7), ("rmse",), FORWARD),
    "line, autocorrelation 0.9": (Problem(400, memory=0.9), ("rmse",), FORWARD),
}

# Of the test rows.
TESTED = {
    **{
        f"{noise} noise, {rows:,} rows": Problem(rows, noise=noise)
        for noise in ("normal", "t(5)", "log-normal")
        for rows in (30, 100, 1000)
    },
    **{
        f"autocorrelation {memory}, {rows:,} rows": Problem(rows, memory=memory)
        for memory in (0.01, 0.5, 0.9, 0.98)
        for rows in (40, 100, 1000)
    },
    **{
        f"{count} groups of 50": Problem(50 * count, groups=(50,) * count, shared=0.3)
        for count in (2, 3, 4, 6, 10)
    },
    "10 uneven groups": Problem(400, groups=UNEVEN, shared=0.3),
}


def summary(seen):
    """From rows of (value, low, high, truth) by candidate: coverage, width, bias, share given."""
    value, low, high, truth = np.moveaxis(np.array(seen), 1, 0)
    given = np.isfinite(low + truth)
    count = np.where(given.any(axis=0), given.sum(axis=0), np.nan)
    covered = ((low <= truth) & (truth <= high)).sum(axis=0) / count
    width = np.where(given, high - low, 0).sum(axis=0) / count
    bias = np.ma.masked_invalid(value - truth).mean(axis=0).filled(np.nan)
    return np.array([covered, width, bias, given.mean(axis=0)])


def coverage(problem, metrics, plans, draws):
    """{(plan, metric): `summary`}. The truth is the score of the model fitted on all rows."""
    rng, seen = np.random.default_rng(problem.rows), defaultdict(list)
    for _ in range(draws):
        (x, y), (new_x, new_y) = problem.draw(rng), problem.draw(rng, fresh=True)
        outputs = FOUR.predict(x, y, new_x)
        truths = {metric: true_scores(metric, new_y, outputs) for metric in metrics}
        for plan, settings in plans.items():
            job = job_for(problem, *settings, f"scoring=[{','.join(metrics)}]")
            for metric, found in evaluated(job, FOUR, x, y).scores.items():
                seen[plan, metric].append([found.mean, found.low, found.high, truths[metric]])
    return {key: summary(rows) for key, rows in seen.items()}


def cell(covered, width, bias, given):
    if given < 0.1:
        return f"none in {1 - given:.0%}"
    none = f"; none in {1 - given:.0%}" if given < 0.995 else ""
    return f"**{covered:.3f}** ({width:.2f}, {bias:+.3f}){none}"


def validation_table(draws):
    print(
        "Validation: **coverage** of the 95% interval (its mean width, the score's mean error).\n"
    )
    rows = (
        (name, metric, plan, *(cell(*figures) for figures in found.T))
        for name, case in VALIDATED.items()
        for (plan, metric), found in coverage(*case, draws).items()
    )
    table(["Problem", "Metric", "Splits", *FOUR.labels], rows)


def tested_coverage(problem, metric, draws):
    """Of a model that knows the signal. Four times the problem's rows are added for validation."""
    settings = ["cv=time_series" if problem.memory else "cv=kfold", "cv.n_splits=4"]
    distance = 1.0 if metric == "accuracy" else None
    problem = replace(problem, rows=5 * problem.rows, groups=5 * problem.groups, distance=distance)
    job = job_for(problem, *settings, "split.test=0.2", f"scoring={metric}")
    plan, rng, seen = job.plan, np.random.default_rng(1), []

    def outputs(x):
        return (x[:, :1] > 0) * 1.0 if problem.classes else x[:, :1]

    new_x, new_y = map(
        np.concatenate, zip(*(problem.draw(rng, fresh=True) for _ in range(250)), strict=True)
    )
    truth = true_scores(metric, new_y, outputs(new_x))
    for _ in range(draws):
        x, y = problem.draw(rng)
        held_out, tested = (
            as_predictions(outputs(x[rows]), problem.classes)
            for rows in (plan.train[plan.splits.pair_rows], plan.test)
        )
        evaluation = evaluated(job, Models((1,)), x, y, held_out)
        found = score_test(replace(job, dataset=replace(job.dataset, y=y)), tested, evaluation)[
            metric
        ]
        seen.append([[found.value], [found.low], [found.high], truth])
    return summary(seen)[:, 0]


def tested_table(draws):
    print("The test set, likewise. Accuracy is of the target's sign, where rows are dependent.\n")
    metrics = ("rmse", "mae", "r2", "accuracy")
    rows = (
        (
            name,
            *(
                cell(*tested_coverage(problem, metric, 2 * draws))
                if metric != "accuracy" or problem.groups or problem.memory
                else ""
                for metric in metrics
            ),
        )
        for name, problem in TESTED.items()
    )
    table(["Test rows", *metrics], rows)


def narrowing(problem, metric, count, draws):
    """How much narrower an interval is than with Student's quantile for the folds alone."""
    rng, widths = np.random.default_rng(0), np.zeros(2)
    job = job_for(problem, f"cv.n_splits={count}", f"scoring={metric}")
    for _ in range(draws):
        data = problem.draw(rng)
        predictions = held_out_predictions(job, FOUR, *data)
        ours = evaluated(job, FOUR, *data, predictions).scores[metric]
        with patch.multiple(intervals, EXTRA_DEGREES=0, SKEW_REACH=0):
            plain = evaluated(job, FOUR, *data, predictions).scores[metric]
        widths += [np.sum(each.high - each.low) for each in (ours, plain)]
    return 1 - widths[0] / widths[1]


def width_table(draws):
    print("How much narrower than the corrected t with one degree of freedom less than folds.\n")
    cases = (Problem(300, 1.6), "accuracy"), (Problem(300, 1.6), "roc_auc"), (Problem(300), "rmse")
    rows = (
        (metric, *(f"{narrowing(problem, metric, count, draws // 2):.0%}" for count in (3, 5, 10)))
        for problem, metric in cases
    )
    table(["Metric", "3-fold", "5-fold", "10-fold"], rows)


def kept(problem, settings, draws):
    """How often the possible winners hold the true best, and those 0.05 worse than it."""
    rng, models = np.random.default_rng(0), Models((*range(1, 50, 4), 75, 101), others=True)
    job, truths, sets = job_for(problem, *settings), [], []
    [metric] = job.metrics
    for _ in range(draws):
        (x, y), (new_x, new_y) = problem.draw(rng), problem.draw(rng, fresh=True)
        truths.append(true_scores(metric.name, new_y[::4], models.predict(x, y, new_x[::4])))
        found = evaluated(job, models, x, y)
        sets.append(np.isin(range(len(models)), [found.best, *found.level_with_best]))
    merit, sets = metric.sign * np.mean(truths, axis=0), np.array(sets)
    return sets[:, merit.argmax()].mean(), sets[:, merit <= merit.max() - 0.05].mean()


def winners_table(draws):
    print(
        "The possible winners among 15 K, a linear model and a tree, by their mean true scores.\n"
    )
    problems = {
        name: VALIDATED[name][0]
        for name in ("accuracy 0.75, 300 rows", "checkerboard, 300 rows", "line, 300 rows")
    }
    rows = (
        (name, plan, *(f"{share:.3f}" for share in kept(problem, settings, draws)))
        for (name, problem), (plan, settings) in product(problems.items(), folds(5, 10).items())
    )
    table(["Problem", "Splits", "Best is kept", "Those 0.05 or more worse are kept"], rows)


def on_noise(rows, metric, draws):
    """The mean best, corrected and nested scores of 15 K, and how often the last two cover 0.5."""
    rng, problem, seen = np.random.default_rng(rows), Problem(rows, 0.0), []
    job = job_for(problem, "cv.n_splits=5", "nested=5", f"scoring={metric}")
    for _ in range(draws):
        found = evaluated(job, MANY_K, *problem.draw(rng))
        fair = found.corrected[metric], found.nested.scores[metric]
        covers = [one.low <= 0.5 <= one.high for one in fair]
        seen.append([found.scores[metric].mean[found.best], *(one.value for one in fair), *covers])
    return np.mean(seen, axis=0)


def sweep_on_noise(jobs, draws):
    """The mean of the leader's score, its own corrected one, and that corrected over all jobs."""
    rng, problem, seen = np.random.default_rng(0), Problem(100, 0.0), []
    job = job_for(problem, "cv.n_splits=5")
    for _ in range(draws):
        found = [evaluated(job, MANY_K, *problem.draw(rng)).evidence for _ in range(jobs)]
        leader = compare(found).leader
        score = found[leader]["score"]
        seen.append([score, score - found[leader]["luck"], corrected_over(found, leader)])
    return np.mean(seen, axis=0)


def noise_table(draws):
    print("The best of 15 K on pure noise, 5-fold, where chance is 0.5.\n")
    cases = ("accuracy", 60), ("accuracy", 200), ("roc_auc", 100)
    table(
        ["Metric", "Rows", "Best", "Corrected", "Nested", "Corrected covers", "Nested covers"],
        ((m, rows, *(f"{f:.3f}" for f in on_noise(rows, m, draws))) for m, rows in cases),
    )
    print("A sweep of five such jobs on 100 rows, each with columns of its own.\n")
    figures = [f"{figure:.3f}" for figure in sweep_on_noise(5, draws)]
    table(["Leader", "Corrected in its job", "Corrected over all jobs"], [figures])


def false_alarms(settings, distance, grids, draws):
    """How often two jobs differ, each of which sees its own, equally useful pair of columns."""
    rng, problem, alarms = np.random.default_rng(0), Problem(100, distance), 0
    job = job_for(problem, *settings)
    for _ in range(draws):
        found = compare([evaluated(job, grid, *problem.draw(rng)).evidence for grid in grids])
        alarms += found.differences[1 - found.leader].significant
    return alarms / draws


def alarms_table(draws):
    print("False alarms of compare at the 5% level, on 100 rows.\n")
    cases = (1.6, [Models((1,))] * 2), (1.6, [MANY_K] * 2), (0.0, [MANY_K, Models((5,))])
    rows = (
        (name, *(f"{false_alarms(settings, *case, draws):.3f}" for case in cases))
        for name, settings in (folds(3, 10) | MORE).items()
    )
    table(["Splits", "K=1 twice", "15 K twice", "15 K against one, on noise"], rows)


TABLES = {
    "validation": validation_table,
    "test": tested_table,
    "width": width_table,
    "winners": winners_table,
    "noise": noise_table,
    "alarms": alarms_table,
}


def main(draws="250", *names):
    print(f"# Simulations\n\nMade by `python -m benchmarks.coverage`, from {draws} draws a cell.\n")
    for name in names or TABLES:
        TABLES[name](int(draws))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])

"""A race of 30 LightGBM candidates, against the full search and HalvingRandomSearchCV."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import stats
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, KFold

from benchmarks.timing import PUBLIC_DATA, table
from runner.config.compose import load_config
from runner.core import cross_validate
from runner.engines.predictions import Predictions
from runner.inference.race import Race
from runner.parallel.workers import Workers
from runner.prepare.job import prepare
from runner.prepare.objects import from_keywords

ROWS, ORDERS, NOISE_TABLES = 6000, 100, 40
SPACE = {
    "learning_rate": stats.loguniform(0.01, 0.5),
    "num_leaves": stats.randint(4, 64),
    "min_child_samples": stats.randint(5, 100),
    "reg_lambda": stats.loguniform(1e-3, 30),
}


def adult():
    frame = pd.read_csv(PUBLIC_DATA / "adult.data", header=None).sample(ROWS, random_state=0)
    codes = frame.apply(lambda column: column.rank(method="dense") - 1).to_numpy()
    return codes[:, :-1], codes[:, -1].astype(int)


def bikes():
    frame = pd.read_csv(PUBLIC_DATA / "bike_hour.csv").sample(ROWS, random_state=0)
    return frame.loc[:, "season":"windspeed"].to_numpy(), frame.cnt.to_numpy(float)


def job_of(data, *arguments, **objects):
    words = ["split.test=0", "cv=kfold", "dataset.duplicates=keep", *arguments]
    return prepare(load_config([*words, from_keywords(**objects)], in_memory=True), data)


def timed(work, *given):
    start = time.perf_counter()
    return work(*given), time.perf_counter() - start


def search(job, n_jobs=-1):
    with Workers(n_jobs) as workers:
        return cross_validate(job, workers)


class Replay:
    """Stands for the engines: the full search's predictions, with its folds in another order."""

    def __init__(self, job, predictions, order):
        offsets = job.plan.splits.offsets
        pairs = np.concatenate([np.arange(offsets[s], offsets[s + 1]) for s in order])
        scores = predictions.class_scores and (
            lambda wanted: (
                (c, replace(s, votes=s.votes[pairs])) for c, s in predictions.class_scores(wanted)
            )
        )
        self.predictions = Predictions(predictions.values[pairs], "", scores)

    def run(self, stages, candidates):
        pass

    def so_far(self):
        return self.predictions

    def finish(self, ran):
        return ran


def shortfalls(metric, full):
    """How far each candidate is behind the full search's winner, in its standard errors."""
    scores = full.evaluation.scores[metric.name]
    best = np.argmax(metric.sign * scores.mean)
    error = scores.folds[:, best].std(ddof=1) / np.sqrt(len(scores.folds))
    return np.abs(scores.mean - scores.mean[best]) / error


def over_fold_orders(job, metric, full):
    """The share of orders that keep the winner or one as good, and the saving in fits."""
    random, behind, kept, fits = np.random.default_rng(0), shortfalls(metric, full), [], []
    for _ in range(ORDERS):
        order = random.permutation(len(job.plan.main)).tolist()
        race = Race(job.dataset, job.plan.only(order), job.grid, metric, "best", 0)
        ran = race.run(Replay(job, full.predictions, order))
        kept.append(behind[ran.all(axis=0)].min() <= 0.1)
        fits.append(ran.mean())
    return f"{np.mean(kept):.0%}, with {1 / np.mean(fits):.1f}x fewer fits"


def halving(model, scorer, data):
    """With the same seed it draws the same candidates. Its last round has all rows."""
    options = {"n_candidates": 30, "min_resources": "exhaust", "refit": False, "random_state": 0}
    cv, model = KFold(10, shuffle=True, random_state=0), clone(model).set_params(n_jobs=1)
    search = HalvingRandomSearchCV(model, SPACE, cv=cv, scoring=scorer, n_jobs=-1, **options)
    return search.fit(*data).best_params_


def compare(name, data, model, scorers):
    """One full search serves all metrics. `scorers` has scikit-learn's name for each."""
    job = job_of(data, f"scoring=[{','.join(scorers)}]", model=model, grid=SPACE)
    full, whole = timed(search, job)
    for metric in job.metrics:
        raced, racing = timed(search, replace(job, metrics=(metric,), race=True))
        params, halved = timed(halving, model, scorers[metric.name], data)
        means, behind = full.evaluation.scores[metric.name].mean, shortfalls(metric, full)
        for title, seconds, best, more in (
            ("Full search", whole, behind.argmin(), ""),
            ("Race", racing, raced.evaluation.best, over_fold_orders(job, metric, full)),
            ("HalvingRandomSearchCV", halved, job.grid.params.index(params), ""),
        ):
            times, winner = (f"{seconds:.1f} s", f"{whole / seconds:.1f}x"), f"{means[best]:.4f}"
            yield f"{name}, {metric.name}", title, *times, winner, f"{behind[best]:.2f}", more


def on_noise(seed):
    """Thirty trees on random columns, for labels that are tosses of a coin."""
    random = np.random.default_rng(seed)
    data = random.normal(size=(300, 20)), random.permutation(300) % 2
    grid = ["model.grid.random_state=randint(0,1000000)", "model.estimator.max_features=2"]
    job = job_of(data, "model=tree", "model.estimator.max_depth=3", "cv.n_splits=5", *grid)
    found = [search(replace(job, race=race), 1).evaluation for race in (False, True)]
    return [[e.scores["accuracy"].mean[e.best], e.corrected["accuracy"].value] for e in found]


def main():
    Parallel(-1)([delayed(exec)("import lightgbm, runner.core", {})] * 8)  # starts the processes
    cases = [
        ("adult", adult(), LGBMClassifier(verbose=-1), {m: m for m in ("roc_auc", "accuracy")}),
        ("bike_hour", bikes(), LGBMRegressor(verbose=-1), {"rmse": "neg_root_mean_squared_error"}),
    ]
    header = ["Table", "Search", "Time", "Speed-up", "Its winner on all folds"]
    table(
        [*header, "Standard errors behind", f"Within 0.1 of them, in {ORDERS} fold orders"],
        (row for case in cases for row in compare(*case)),
    )
    scores = Parallel(-1)(map(delayed(on_noise), range(NOISE_TABLES)))
    cells = np.vectorize("{:.3f} ± {:.3f}".format)(np.mean(scores, axis=0), stats.sem(scores))
    table(
        [f"Accuracy on {NOISE_TABLES} tables of noise", "Winner", "Bias-corrected"],
        [("Full search", *cells[0]), ("Race", *cells[1])],
    )


if __name__ == "__main__":
    main()

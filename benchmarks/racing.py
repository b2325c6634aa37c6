"""A race of 30 LightGBM candidates, against the full search and HalvingRandomSearchCV."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import stats
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, KFold

from benchmarks.timing import PUBLIC_DATA, table
from runner.config.compose import load_config
from runner.core import cross_validate
from runner.engines.predictions import Predictions
from runner.inference.race import Race
from runner.parallel.orphans import tie_every_pool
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


def search(job, race):
    with Workers() as workers:
        return cross_validate(replace(job, race=race), workers)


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


def shortfalls(job, full):
    """How far each candidate is behind the full search's winner, in its standard errors."""
    scores, best = full.evaluation.scores[job.metrics[0].name], full.evaluation.best
    error = scores.folds[:, best].std(ddof=1) / np.sqrt(len(scores.folds))
    return np.abs(scores.mean - scores.mean[best]) / error


def over_fold_orders(job, full):
    """The share of orders that keep the winner or one as good, and the saving in fits."""
    random, behind, kept, fits = np.random.default_rng(0), shortfalls(job, full), [], []
    for _ in range(ORDERS):
        order = random.permutation(len(job.plan.main)).tolist()
        race = Race(job.dataset, job.plan.only(order), job.grid, job.metrics[0], "best", 0)
        ran = race.run(Replay(job, full.predictions, order))
        kept.append(behind[ran.all(axis=0)].min() <= 0.1)
        fits.append(ran.mean())
    return np.mean(kept), 1 / np.mean(fits)


def compare(name, data, model, metric, scorer):
    job = job_of(data, f"scoring={metric}", model=model, grid=SPACE)
    (full, whole), (raced, racing) = (timed(search, job, race) for race in (False, True))
    # With the same seed it draws the same candidates. Its last round has all rows.
    halving = HalvingRandomSearchCV(
        model.set_params(n_jobs=1),
        SPACE,
        n_candidates=30,
        min_resources="exhaust",
        cv=KFold(10, shuffle=True, random_state=0),
        scoring=scorer,
        refit=False,
        random_state=0,
        n_jobs=-1,
    )
    _, halved = timed(halving.fit, *data)
    kept, saving = over_fold_orders(job, full)
    means, behind = full.evaluation.scores[metric].mean, shortfalls(job, full)
    for title, seconds, best, more in (
        ("Full search", whole, full.evaluation.best, ""),
        ("Race", racing, raced.evaluation.best, f"{kept:.0%}, with {saving:.1f}x fewer fits"),
        ("HalvingRandomSearchCV", halved, job.grid.params.index(halving.best_params_), ""),
    ):
        times = f"{seconds:.1f} s", f"{whole / seconds:.1f}x"
        yield f"{name}, {metric}", title, *times, f"{means[best]:.4f}", f"{behind[best]:.2f}", more


def on_noise():
    """Thirty trees on random columns, for labels that are tosses of a coin."""
    scores = []
    for seed in range(NOISE_TABLES):
        random = np.random.default_rng(seed)
        data = random.normal(size=(300, 20)), random.permutation(300) % 2
        grid = ["model.grid.random_state=randint(0,1000000)", "model.estimator.max_features=2"]
        job = job_of(data, "model=tree", "model.estimator.max_depth=3", "cv.n_splits=5", *grid)
        with Workers(1) as workers:
            found = [
                cross_validate(replace(job, race=r), workers).evaluation for r in (False, True)
            ]
        scores.append(
            [[e.scores["accuracy"].mean[e.best], e.corrected["accuracy"].value] for e in found]
        )
    means, errors = np.mean(scores, axis=0), stats.sem(scores, axis=0)
    for title, mean, error in zip(("Full search", "Race"), means, errors, strict=True):
        yield title, *(f"{m:.3f} ± {e:.3f}" for m, e in zip(mean, error, strict=True))


def main():
    tie_every_pool()  # or each side would replace the worker processes of the other
    Parallel(-1)(delayed(exec)("import lightgbm", {}) for _ in range(8))  # starts them
    cases = [
        ("adult", adult(), LGBMClassifier(verbose=-1), "roc_auc", "roc_auc"),
        ("bike_hour", bikes(), LGBMRegressor(verbose=-1), "rmse", "neg_root_mean_squared_error"),
    ]
    header = ["Table", "Search", "Time", "Speed-up", "Its winner on all folds"]
    table(
        [*header, "Standard errors behind", f"Within 0.1 of them, in {ORDERS} fold orders"],
        (row for case in cases for row in compare(*case)),
    )
    table([f"Accuracy on {NOISE_TABLES} tables of noise", "Winner", "Bias-corrected"], on_noise())


if __name__ == "__main__":
    main()

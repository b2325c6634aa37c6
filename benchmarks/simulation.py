"""Tables with a known truth, and cheap models of them, for benchmarks/coverage.py.

The splits and the statistics are the product's. The models are a few lines each, so that a draw
takes milliseconds.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import signal, stats
from scipy.spatial import cKDTree
from scipy.special import expit
from sklearn.tree import DecisionTreeRegressor

from runner.config.compose import load_config
from runner.engines.predictions import ClassScores, Predictions
from runner.inference.evaluate import evaluate
from runner.prepare.job import prepare

FRESH_ROWS = 4000  # on which a true score is measured


@dataclass(frozen=True)
class Problem:
    """Two columns and a target. A number's noise has variance 1, and so has its signal."""

    rows: int
    distance: float | None = None  # between the means of two Gaussian classes; None: a line
    share: float = 0.5  # of the positive class
    checkerboard: bool = False
    groups: tuple[int, ...] = ()  # their sizes
    shared: float = 0.0  # the share of the variance that a group's rows have in common
    memory: float | None = None  # the noise's autocorrelation
    noise: str = "normal"

    @property
    def classes(self):
        return self.distance is not None

    def labels(self, rows):
        return (np.arange(rows) < self.share * rows).astype(int)

    def draw(self, rng, fresh=False):
        """New rows are independent: each is of a new group, or of a far later time."""
        rows = FRESH_ROWS if fresh else self.rows
        x, noise = rng.normal(size=(rows, 2)), self.draw_noise(rng, rows, fresh)
        if self.groups and not fresh:
            common = rng.normal(size=(len(self.groups), 2)).repeat(self.groups, axis=0)
            x = np.sqrt(self.shared) * common + np.sqrt(1 - self.shared) * x
        if not self.classes:
            return x, x[:, 0] + noise
        if self.groups or self.memory:
            return x, (self.distance * x[:, 0] + noise > 0).astype(int)
        y = self.labels(rows)
        if self.checkerboard:
            wanted = np.where(y ^ (rng.random(rows) < 0.1), 1, -1)
            x[:, 1] *= wanted * np.sign(x[:, 0] * x[:, 1])
        x[:, 0] += self.distance * y
        return x, y

    def draw_noise(self, rng, rows, fresh=False):
        noise = rng.normal(size=rows)
        if self.groups and not fresh:
            common = rng.normal(size=len(self.groups)).repeat(self.groups)
            noise = np.sqrt(self.shared) * common + np.sqrt(1 - self.shared) * noise
        if self.memory and not fresh:
            noise[1:] *= np.sqrt(1 - self.memory**2)
            noise = signal.lfilter([1], [1, -self.memory], noise)
        if self.noise == "log-normal":
            return (np.exp(noise) - np.sqrt(np.e)) / np.sqrt(np.e * (np.e - 1))
        if self.noise == "t(5)":
            return noise * np.sqrt(3 / rng.chisquare(5, rows))
        return noise


@cache
def job_for(problem, *arguments):
    """A job on stand-in rows. Reading and splitting them anew would be most of a draw's cost."""
    x, y = problem.draw(np.random.default_rng(0))
    settings = ["tracking=none", "output_dir=null", "k_grid=1", *arguments]
    if not any(argument.startswith("split.test") for argument in arguments):
        settings.append("split.test=0")
    if problem.groups:
        x = np.column_stack([x, np.arange(len(problem.groups)).repeat(problem.groups)])
        settings += ["dataset.group=2", "split.stratify=false"]
    return prepare(load_config(settings), (x, y))


@dataclass(frozen=True)
class Models:
    """Candidates: kNN for each K, and perhaps a linear model and a full tree. Serves as a grid."""

    ks: tuple[int, ...]
    others: bool = False
    names, sampled = ("all",), False

    def __len__(self):
        return len(self.ks) + 2 * self.others

    @property
    def labels(self):
        return [f"{k}-NN" for k in self.ks] + ["linear", "tree"] * self.others

    @property
    def params(self):
        return [{}] * len(self)

    @property
    def models(self):
        return np.zeros(len(self), int)

    def locate(self, candidate):
        return self, candidate

    def predict(self, x, y, new):
        """(rows, candidates): the value, or the probability of class 1."""
        ks = np.array(self.ks)
        near = y[cKDTree(x).query(new, range(1, ks.max() + 1))[1]]
        columns = [near.cumsum(axis=1)[:, ks - 1] / ks]
        if self.others:
            tree = DecisionTreeRegressor(random_state=0)
            tree.fit(x.astype(np.float32), y.astype(float), check_input=False)
            columns += [_linear(x, y, new), tree.tree_.predict(new.astype(np.float32)).ravel()]
        return np.column_stack(columns)


def _linear(x, y, new):
    """Least squares, or for classes a logistic regression with a slight penalty."""
    x, new = (np.column_stack([each, np.ones(len(each))]) for each in (x, new))
    if y.dtype == float:
        return new @ np.linalg.solve(x.T @ x, x.T @ y)
    slopes, penalty = np.zeros(3), np.diag([1, 1, 0.01])
    for _ in range(6):
        p = expit(x @ slopes)
        slopes += np.linalg.solve(
            x.T * (p * (1 - p)) @ x + penalty, x.T @ (y - p) - penalty @ slopes
        )
    return expit(new @ slopes)


def as_predictions(outputs, classes):
    if not classes:
        return Predictions(outputs, "")

    def class_scores(candidates):
        for candidate in candidates:
            p = outputs[:, candidate]
            yield candidate, ClassScores(np.column_stack([1 - p, p]), np.ones(len(p)))

    return Predictions((outputs > 0.5).astype(np.uint8), "", class_scores)


def held_out_predictions(job, models, x, y):
    splits, x, y = job.plan.splits, x[job.plan.train], y[job.plan.train]
    outputs = []
    for split in range(len(splits)):
        train = splits.train(split)
        outputs.append(models.predict(x[train], y[train], x[splits.held_out(split)]))
    return as_predictions(np.vstack(outputs), job.dataset.classes is not None)


def evaluated(job, models, x, y, predictions=None):
    predictions = predictions or held_out_predictions(job, models, x, y)
    dataset = replace(job.dataset, y=y)
    return evaluate(replace(job, dataset=dataset, grid=models), predictions)


def true_scores(metric, y, outputs):
    """Each column's score on many rows, written without the product's code."""
    y = y[:, None]
    if metric in ("rmse", "r2", "mae"):
        square = np.mean((outputs - y) ** 2, axis=0)
        absolute = np.abs(outputs - y).mean(axis=0)
        return {"rmse": np.sqrt(square), "r2": 1 - square / y.var(), "mae": absolute}[metric]
    if metric in ("roc_auc", "average_precision"):
        ones = y[:, 0] == 1
        if metric == "roc_auc":
            ranks = stats.rankdata(outputs, axis=0)[ones]
            return (ranks.mean(axis=0) - (ones.sum() + 1) / 2) / (~ones).sum()
        called = stats.rankdata(-outputs, "max", axis=0)[ones]
        return np.mean(stats.rankdata(-outputs[ones], "max", axis=0) / called, axis=0)
    y_pred = outputs > 0.5
    hits, called = (y_pred * y).sum(axis=0), y_pred.sum(axis=0)
    return {
        "accuracy": np.mean(y_pred == y, axis=0),
        "precision": hits / np.where(called, called, np.nan),
        "recall": hits / y.sum(),
        "f1": 2 * hits / (called + y.sum()),
    }[metric]

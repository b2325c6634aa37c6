"""Decision trees: the deepest one of each fold, cut at each smaller depth."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from runner.engines import refit
from runner.engines.per_fold import Fold, predict_by_fold, sharing_groups
from runner.engines.predictions import Predictions
from runner.engines.problem import Problem
from runner.learners import fitting
from runner.learners.estimators import Params, is_a
from runner.learners.learner import Learner
from runner.learners.traits import DECISION_TREES
from runner.parallel.workers import Workers

NAME = "tree"
METHOD = "one tree per fold, cut at each depth"
# Between splits that are equally good a tree chooses by chance, and a deeper one draws more often.
AGREES_WITH_ESTIMATOR = False

# So a job with fewer cells in all its folds is refitted. That costs it a fifth of a second or so.
MIN_CELLS = 150_000


def supports(problem: Problem) -> bool:
    learner = problem.learner
    if not is_a(learner.estimator, *DECISION_TREES, exactly=True):
        return False
    cells = problem.plan.splits.train_sizes.sum() * problem.dataset.features.shape[1]
    return (cells >= MIN_CELLS or problem.dataset.has_text) and len(_groups(learner)) < len(learner)


def predict(problem: Problem, workers: Workers) -> Predictions:
    learner = problem.learner
    fit_group = partial(_fit, refit.Fits.of(learner), _depths(learner))
    threads = refit.runs_in_threads(problem)
    return predict_by_fold(problem, workers, fit_group, _groups(learner), METHOD, threads)


def _depths(learner: Learner) -> list[float]:
    return [settings["max_depth"] or math.inf for settings in learner.settings]


def _groups(learner: Learner) -> list[list[int]]:
    def shares(number: int) -> bool:
        return _splits_each_node_by_itself(learner.settings[number])

    return sharing_groups(learner, ["max_depth"], shares, _depths(learner).__getitem__)


def _splits_each_node_by_itself(settings: Params) -> bool:
    """So that a split depends neither on chance nor on what grows below or beside it."""
    unset = ("max_features", "max_leaf_nodes", "monotonic_cst")
    greedy = settings["splitter"] == "best" and not settings["ccp_alpha"]
    return greedy and all(settings[name] is None for name in unset)


def _fit(
    fits: refit.Fits, depths: list[float], fold: Fold, numbers: Sequence[int]
) -> Iterator[fitting.Predicted]:
    if not sparse.issparse(fold.train):  # a tree reads one column at a time
        fold = fold._replace(train=np.asfortranarray(fold.train, np.float32))
    model = fits.fitted(fold, numbers[-1])
    leaves, values = model.apply(fold.queries), model.tree_.value[:, 0]
    ends = _cut(model.tree_, leaves, [depths[number] for number in numbers])
    outputs, labels = (values[nodes] for nodes in ends), getattr(model, "classes_", None)
    return fitting.from_outputs(outputs, labels, fold.classes, fold.class_scores)


def _cut(tree: Any, leaves: np.ndarray, depths: list[float]) -> list[np.ndarray]:
    """For each of the rising `depths`, the node at which the way to each leaf ends."""
    inner = np.flatnonzero(tree.children_left >= 0)
    parents = np.zeros(tree.node_count, np.intp)
    parents[tree.children_left[inner]] = parents[tree.children_right[inner]] = inner
    levels = tree.compute_node_depths() - 1
    nodes, found = leaves, []
    for depth in reversed(depths):
        while (below := levels[nodes] > depth).any():
            nodes = np.where(below, parents[nodes], nodes)
        found.append(nodes)
    return found[::-1]

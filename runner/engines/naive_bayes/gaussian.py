"""Gaussian naive Bayes.

Scaling a column changes every class's likelihood alike, so the scaler matters only to the
smoothing, which is a share of the largest scaled variance. All else stays in the table's units.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.engines import moments
from runner.engines.answers import Answer, from_logits, has_defaults, in_tasks, values_of
from runner.engines.encoded import Encoded, can_encode, encode
from runner.engines.problem import Problem
from runner.engines.queries import Queries
from runner.parallel.workers import Workers

_ARRAYS_PER_CLASS = 6  # means and variances, and the copies that make models of them
_BLOCK_CELLS = 2**16
# Expanding (x - mean)^2 / variance into products loses the digits of mean^2 / variance.
_MAX_EXPANDED = 1e4


class _Models(NamedTuple):
    """Of some splits, which are the first axis. The columns are the numbers and the categories."""

    log_priors: np.ndarray  # (splits, classes)
    means: np.ndarray  # (splits, classes, columns)
    variances: np.ndarray
    units: np.ndarray  # (splits, columns): what `var_smoothing=1` adds to the variances
    seen: np.ndarray  # (splits, columns): False for a category that the fold has no column for
    medians: np.ndarray


@dataclass(frozen=True, eq=False)
class _Shared:
    table: Encoded
    queries: Queries
    smoothings: np.ndarray
    class_scores: bool
    splits: np.ndarray
    models: _Models


def supports(problem: Problem) -> bool:
    learner = problem.learner
    return (
        has_defaults(learner, "sklearn.naive_bayes.GaussianNB", but=["var_smoothing"])
        and bool((values_of(learner, "var_smoothing") > 0).all())
        and can_encode(problem.dataset)
    )


def predict(problem: Problem, workers: Workers) -> Iterator[Answer]:
    splits, y = problem.plan.splits, problem.dataset.y[problem.plan.train]
    table, queries = encode(problem), Queries.of(problem.plan)
    smoothings = values_of(problem.learner, "var_smoothing")
    assert problem.dataset.classes is not None
    members = [y == code for code in range(len(problem.dataset.classes))]
    for chosen in table.batches(np.arange(len(splits)), _ARRAYS_PER_CLASS * len(members)):
        medians, scales = table.fit_steps(problem, chosen, workers)
        fitting, name = (table, moments.bases(splits, chosen), medians, members), chosen[0]
        tasks = in_tasks(np.arange(len(members)), len(table) * table.width)
        found = workers.map(_fit_classes, fitting, tasks, name=f"summing-{name}", threads=True)
        models = _models(table, [each for task in found for each in task], medians, scales)
        shared = _Shared(table, queries, smoothings, problem.class_scores, chosen, models)
        width = table.width + len(members) * len(smoothings)
        tasks = in_tasks(np.arange(len(chosen)), np.diff(splits.offsets)[chosen].sum() * width)
        for answers in workers.map(_predict, shared, tasks, name=f"fitting-{name}", threads=True):
            yield from answers


def _fit_classes(
    fitting: tuple[Encoded, list[moments.Base], np.ndarray, list[np.ndarray]], codes: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each class's sizes, means and variances in each split."""
    table, folds, medians, members = fitting
    found = []
    for code in codes:
        own = [base.within(members[code]) for base in folds]
        sizes, known = moments.fit_sizes(own), moments.fit_moments(table.numbers, own, table.origin)
        _, means, variances = known.filled(own, table.incomplete, table.fills(medians))
        if table.levels:
            shares = moments.fit_sums(table.one_hot(), own) / np.maximum(sizes, 1)[:, None]
            means = np.hstack([means, shares])
            variances = np.hstack([variances, shares * (1 - shares)])
        found.append((sizes, means, variances))
    return found


def _models(
    table: Encoded, by_class: list, medians: np.ndarray, scales: np.ndarray | None
) -> _Models:
    sizes, means, variances = (np.stack(each, axis=1) for each in zip(*by_class, strict=True))
    counts, numbers = sizes.sum(axis=1, keepdims=True), slice(len(table.origin))
    priors = sizes / counts
    mean = np.einsum("sk,skc->sc", priors, means)
    variance = np.einsum("sk,skc->sc", priors, variances + (means - mean[:, None]) ** 2)
    units, seen = np.ones_like(mean), mean > 0
    if scales is None:
        overall = moments.Moments(counts, mean[:, numbers] + table.origin, variance[:, numbers])
        scales = overall.standard_scales()
    units[:, numbers], seen[:, numbers] = scales**2, True
    units *= (variance / units).max(axis=1, keepdims=True)
    with np.errstate(divide="ignore"):
        return _Models(np.log(priors), means, variances, units, seen, medians)


def _predict(shared: _Shared, task: np.ndarray) -> list[Answer]:
    single = shared.queries.are_single(shared.splits[task])
    step = max(1, _BLOCK_CELLS // shared.models.means[0].size)
    with np.errstate(all="ignore"):  # what has no finite answer is left to refit
        singles = task[single]
        answers = [_of_rows(shared, singles[at : at + step]) for at in range(0, len(singles), step)]
        return answers + [answer for place in task[~single] for answer in _of_split(shared, place)]


def _rows(shared: _Shared, places: np.ndarray | slice, medians: np.ndarray) -> np.ndarray:
    [block] = shared.table.take(shared.queries.rows[places], dense=True)
    return shared.table.to_model(block, medians)[:, 1:]


def _of_rows(shared: _Shared, chosen: np.ndarray) -> Answer:
    """For splits of one row each, as in leave-one-out."""
    models = _Models(*(each[chosen] for each in shared.models))
    places = shared.queries.offsets[shared.splits[chosen]]
    squares = (_rows(shared, places, models.medians)[:, None] - models.means) ** 2
    seen = models.seen[:, None].astype(float)
    logits = np.empty((len(shared.smoothings), models.means.shape[1], len(places)))
    for logit, smoothing in zip(logits, shared.smoothings, strict=True):
        variances = models.variances + smoothing * models.units[:, None]
        terms = squares / variances
        terms += np.log(variances, out=variances)
        logit[:] = (models.log_priors - 0.5 * np.vecdot(terms, seen)).T
    return from_logits(places, logits, shared.class_scores)


def _of_split(shared: _Shared, place: int) -> Iterator[Answer]:
    log_priors, means, variances, units, seen, medians = (each[place] for each in shared.models)
    variances = variances + shared.smoothings[:, None, None] * units  # (candidates, classes, ...)
    weights = -0.5 * seen / variances
    direct = (means**2 / variances).max(axis=0) > _MAX_EXPANDED
    quadratic = np.where(direct, 0, weights)
    linear = -2 * quadratic * means
    constants = log_priors - 0.5 * np.log(variances) @ seen + np.vecdot(quadratic, means**2)
    for places in shared.queries.runs(shared.splits[place], shared.table.block_rows):
        x = _rows(shared, places, medians)
        logits = np.tensordot(linear, x, (2, 1)) + np.tensordot(quadratic, x * x, (2, 1))
        logits += constants[:, :, None]
        for code in np.flatnonzero(direct.any(axis=1)):
            columns = direct[code]
            logits[:, code] += (
                weights[:, code, columns] @ ((x[:, columns] - means[code, columns]) ** 2).T
            )
        yield from_logits(places, logits, shared.class_scores)

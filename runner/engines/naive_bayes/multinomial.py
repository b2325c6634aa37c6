"""Multinomial naive Bayes on words and categories. Counts are whole, so subtraction is exact."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from runner.data.limits import MAX_CATEGORIES
from runner.engines import moments
from runner.engines.answers import Answer, from_logits, has_defaults, in_tasks, values_of
from runner.engines.problem import Problem
from runner.engines.queries import Queries
from runner.learners.blocks import Matrices, fold_tables
from runner.parallel.workers import Workers

_MIN_ALPHA = 1e-10  # below it, force_alpha matters


@dataclass(frozen=True, eq=False)
class _Shared:
    counts: sparse.csr_array  # (rows, words)
    y: np.ndarray
    queries: Queries
    alphas: np.ndarray
    fits_prior: np.ndarray  # of each candidate
    class_scores: bool
    totals: np.ndarray  # (classes, words), over the rows of a base
    sizes: np.ndarray  # of the classes, there
    subtracts: bool  # whether those rows include the held-out ones


def supports(problem: Problem) -> bool:
    dataset, learner = problem.dataset, problem.learner
    free = ["alpha", "fit_prior", "force_alpha"]
    return (
        has_defaults(learner, "sklearn.naive_bayes.MultinomialNB", but=free)
        and bool((values_of(learner, "alpha") >= _MIN_ALPHA).all())
        and learner.preprocessing.text == "counts"
        and not dataset.numbers.size
        and all(len(levels) <= MAX_CATEGORIES for levels in dataset.levels)
    )


def predict(problem: Problem, workers: Workers) -> Iterator[Answer]:
    dataset, plan, learner = problem.dataset, problem.plan, problem.learner
    rows, queries = plan.rows(dataset), Queries.of(plan)
    tables = fold_tables(dataset, rows, learner.preprocessing)
    assert isinstance(tables, Matrices) and dataset.classes is not None
    counts = sparse.csr_array(sparse.hstack([block.table for block in tables.blocks], "csr"))
    alphas, classes = values_of(learner, "alpha"), len(dataset.classes)
    fits_prior = np.array([settings["fit_prior"] for settings in learner.settings], bool)
    common = counts, rows.y, queries, alphas, fits_prior, problem.class_scores
    for base in moments.bases(plan.splits):
        totals, sizes = _by_class(counts[base.rows], rows.y[base.rows], classes)
        shared = _Shared(*common, totals, sizes, subtracts=base.held.nnz > 0)
        tasks = in_tasks(base.places, counts.nnz * classes * len(alphas))
        name = f"fitting-{base.places[0]}"
        for answers in workers.map(_predict, shared, tasks, name=name, threads=True):
            yield from answers


def _by_class(
    counts: sparse.csr_array, y: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    words = counts.shape[1]
    cells = np.repeat(y.astype(np.int64) * words, np.diff(counts.indptr)) + counts.indices
    totals = np.bincount(cells, counts.data, classes * words).reshape(classes, words)
    return totals, np.bincount(y, minlength=classes)


def _predict(shared: _Shared, splits: np.ndarray) -> list[Answer]:
    single = shared.queries.are_single(splits) & shared.subtracts
    with np.errstate(all="ignore"):  # what has no finite answer is left to refit
        answers = [_of_split(shared, split) for split in splits[~single]]
        return [*answers, _of_rows(shared, splits[single])] if single.any() else answers


def _of_split(shared: _Shared, split: int) -> Answer:
    places = shared.queries.places(split)
    rows, totals, sizes = shared.queries.rows[places], shared.totals, shared.sizes
    counts = shared.counts[rows]
    if shared.subtracts:
        held = slice(shared.queries.offsets[split + 1] - shared.queries.offsets[split])
        held_totals, held_sizes = _by_class(counts[held], shared.y[rows[held]], len(sizes))
        totals, sizes = totals - held_totals, sizes - held_sizes
    seen = totals.any(axis=0)
    # Only the words of the rows in hand need their logarithms.
    words = np.flatnonzero(seen & (np.bincount(counts.indices, minlength=totals.shape[1]) > 0))
    counts, alphas = counts[:, words], shared.alphas[:, None]
    logs = np.log(totals.T[words, None] + alphas).reshape(len(words), alphas.size * len(sizes))
    logits = (counts @ logs).T.reshape(len(alphas), len(sizes), len(rows))
    lengths = totals.sum(axis=1) + alphas * seen.sum()
    logits -= counts.sum(axis=1) * np.log(lengths)[:, :, None]
    return _with_priors(shared, places, logits, sizes[:, None])


def _of_rows(shared: _Shared, splits: np.ndarray) -> Answer:
    """For splits of one row each. Only the row's own class loses its counts."""
    places = shared.queries.offsets[splits]
    rows, totals = shared.queries.rows[places], shared.totals
    counts, y, each = shared.counts[rows], shared.y[rows], np.arange(len(rows))
    owners, overall = np.repeat(each, np.diff(counts.indptr)), totals.sum(axis=0)
    seen = overall[counts.indices] > counts.data  # in another row too
    vocabulary = np.count_nonzero(overall) - np.bincount(owners, ~seen, len(rows))
    own = np.arange(len(totals))[:, None] == y
    lengths = totals.sum(axis=1)[:, None] - own * counts.sum(axis=1)
    left = totals[y[owners], counts.indices] - counts.data
    counts.data *= seen
    logits = np.empty((len(shared.alphas), len(totals), len(rows)))
    words = np.unique(counts.indices)
    narrowed = counts[:, words]
    for logit, alpha in zip(logits, shared.alphas, strict=True):
        logit[:] = (narrowed @ np.log(totals.T[words] + alpha)).T
        logit[y, each] = np.bincount(owners, counts.data * np.log(left + alpha), len(rows))
        logit -= counts.sum(axis=1) * np.log(lengths + alpha * vocabulary)
    return _with_priors(shared, places, logits, shared.sizes[:, None] - own)


def _with_priors(
    shared: _Shared, places: np.ndarray, logits: np.ndarray, sizes: np.ndarray
) -> Answer:
    logits += np.log(np.where(shared.fits_prior[:, None, None], sizes, sizes > 0))
    return from_logits(places, logits, shared.class_scores)

"""Where tied neighbours could change a prediction, the estimator itself is asked for it.

Which of several equally distant rows scikit-learn takes depends on its search, its rounding and
its threads. No rule of ours gives that, and such rows are few once the columns are scaled.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.pipeline import Pipeline

from runner.data.given import take_rows
from runner.engines.predictions import Predictions
from runner.learners.estimators import leaf
from runner.learners.fitting import Predicted, predict
from runner.metrics.measure import responses
from runner.parallel.cores import library_threads
from runner.search.setup import Search

Sides = dict[int, np.ndarray]  # by split, the rows that some predictions are for, in their order
Corrections = dict[int, list[tuple[np.ndarray, Predicted]]]  # by candidate: places, and answers

_CHUNKS_PER_THREAD = 4  # of queries, from which scikit-learn's threads each take whole queries


def settled(
    search: Search, predictions: Predictions, sides: Sides, class_scores: bool
) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Each candidate's outputs, by the method that would give them."""
    corrections = _corrections(search, predictions, sides, class_scores)
    every = range(len(search.learner))
    scored = responses(predictions, every) if class_scores else ((each, None) for each in every)
    for candidate, own in scored:
        outputs = {"predict": predictions.values[:, candidate].copy()}
        if own is not None:
            outputs["decision_function" if own.total is None else "predict_proba"] = (
                own.scores.copy()
            )
        for places, found in corrections[candidate]:
            for output, corrected in zip(outputs.values(), found, strict=False):
                output[places] = corrected
        yield candidate, outputs


def _corrections(
    search: Search, predictions: Predictions, sides: Sides, scores: bool
) -> Corrections:
    corrections: Corrections = defaultdict(list)
    if predictions.doubtful is None:
        return corrections
    start, chunk = 0, get_config()["pairwise_dist_chunk_size"]
    for split, rows in sides.items():
        train, held_out = search.division(split)
        # A matrix product rounds a row by its place, so whole chunks are asked for, as they came.
        queries = held_out if rows[0] in held_out else train
        places = start + np.searchsorted(rows, queries)
        chunks = np.arange(len(rows)) // chunk
        doubtful, start = predictions.doubtful[places], start + len(rows)
        with library_threads(_threads(search, len(train), len(rows), chunk), "openmp"):
            for candidate, model, table in _fitted(search, train, queries, doubtful):
                own = np.flatnonzero(np.isin(chunks, chunks[doubtful[:, candidate]]))
                found = predict(model, take_rows(table, own), search.dataset.classes, scores)
                corrections[candidate].append((places[own], found))
    return corrections


def _fitted(
    search: Search, train: np.ndarray, rows: np.ndarray, doubtful: np.ndarray
) -> Iterator[tuple[int, Any, Any]]:
    """Each doubtful candidate's last step, with `rows` as it takes them. One fit serves all K."""
    learner = search.learner
    for numbers in learner.grouped(lambda key, _: leaf(key) != "n_neighbors"):
        fits: dict[bool, tuple[Any, Any]] = {}
        for number in (number for number in numbers if doubtful[:, number].any()):
            k = int(learner.neighbours[number])
            by_brute_force = k >= len(train) // 2  # which `fit` decides by K
            if by_brute_force not in fits:
                fits[by_brute_force] = _fit(learner.bare(number), search, train, rows)
            model, table = fits[by_brute_force]
            model.n_neighbors = k
            yield number, model, table


def _fit(estimator: Any, search: Search, train: np.ndarray, rows: np.ndarray) -> tuple[Any, Any]:
    estimator.fit(take_rows(search.X, train), take_rows(search.y, train))
    table = take_rows(search.X, rows)
    if not isinstance(estimator, Pipeline):
        return estimator, table
    return estimator[-1], estimator[:-1].transform(table) if len(estimator) > 1 else table


def _threads(search: Search, trained: int, queries: int, chunk: int) -> int:
    """As many as would have shared each query of the whole fold in scikit-learn's own search."""
    threads = search.threads
    whole_queries = queries > trained or queries > _CHUNKS_PER_THREAD * chunk * threads
    return 1 if whole_queries or effective_n_jobs(search.n_jobs) > 1 else threads

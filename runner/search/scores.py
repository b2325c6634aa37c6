"""A search's fold scores, by the user's own scorers on an engine's predictions."""

import time
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer

from runner.data.given import take_rows
from runner.engines import dispatch
from runner.engines.predictions import Predictions
from runner.learners.traits import has_probabilities
from runner.metrics.scorers import METHODS, StandIn
from runner.parallel.workers import Workers
from runner.search.setup import Search
from runner.search.ties import Sides, settled


def fold_scores(search: Search) -> list[dict[str, Any]]:
    """What `cross_validate` gives of each fit, by candidate and then by split."""
    start, splits = time.perf_counter(), search.plan.splits
    scoring = search.scoring
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    entries = scoring if isinstance(scoring, dict) else {"score": scoring}
    named = {name: check_scoring(search.learner.estimator, entries[name]) for name in entries}
    class_scores = any(_methods_called(search, scorer) - {"predict"} for scorer in named.values())
    with Workers(search.n_jobs or search.threads) as workers:
        predictions = dispatch.predict(search.assignments(class_scores), workers)
    fitted = time.perf_counter()
    sides = {"test_scores": (predictions, {s: splits.held_out(s) for s in range(len(splits))})}
    if search.plan.training_sample:
        assert predictions.training is not None
        sides["train_scores"] = predictions.training, search.plan.training_sample
    tables = {key: _score(search, named, *side, class_scores) for key, side in sides.items()}
    count = len(search.candidates) * len(splits)
    times = {
        "fit_time": (fitted - start) / count,
        "score_time": (time.perf_counter() - fitted) / count,
    }

    def scores_of(table: dict[str, np.ndarray], fit: int) -> Any:
        found = {name: values.flat[fit] for name, values in table.items()}
        return found if isinstance(scoring, dict) else found["score"]

    return [times | {key: scores_of(t, fit) for key, t in tables.items()} for fit in range(count)]


def _methods_called(search: Search, scorer: Any) -> set[str]:
    """Found by letting it score the truth."""
    dataset, rows = search.dataset, np.union1d(*search.division(0))
    y = dataset.y[rows]
    certain = y if dataset.classes is None else 1.0 * (y[:, None] == range(len(dataset.classes)))
    x = take_rows(search.X, rows)
    called: set[str] = set()
    for example in search.learner.examples:
        scores = {name: certain for name in METHODS[1:] if hasattr(example, name)}
        model = StandIn(x, {"predict": y} | scores, dataset.classes)
        scorer(model, x, take_rows(search.y, rows))
        # Engines would give its probabilities, in which close or large decision values tie.
        if "decision_function" in model.methods_called and has_probabilities(example):
            raise LookupError("the engines have no decision values of this estimator")
        called |= model.methods_called
    return called


def _score(
    search: Search,
    scorers: dict[str, Any],
    predictions: Predictions,
    sides: Sides,
    class_scores: bool,
) -> dict[str, np.ndarray]:
    """By scorer, an array of candidates by splits."""
    tables = {name: np.empty((len(search.candidates), len(sides))) for name in scorers}
    sizes = np.array([len(rows) for rows in sides.values()])
    starts, truth = np.cumsum(sizes) - sizes, search.dataset.y[np.concatenate([*sides.values()])]
    called = {name: scorer for name, scorer in scorers.items() if not _is_accuracy(search, scorer)}
    data = [(take_rows(search.X, r), take_rows(search.y, r)) for r in sides.values() if called]
    for candidate, outputs in settled(search, predictions, sides, class_scores):
        y_pred = outputs["predict"]
        for name in scorers.keys() - called:
            tables[name][candidate] = np.add.reduceat(y_pred == truth, starts, dtype=int) / sizes
        for split, (x, y) in enumerate(data):
            own = slice(starts[split], starts[split] + sizes[split])
            of_split = {method: output[own] for method, output in outputs.items()}
            model = StandIn(x, of_split, search.dataset.classes)
            for name, scorer in called.items():
                tables[name][candidate, split] = scorer(model, x, y)
    return tables


def _is_accuracy(search: Search, scorer: Any) -> bool:
    """The usual scorer is computed for all folds at once: its calls would take longer than kNN."""
    default = search.scoring is None and search.dataset.classes is not None
    return default or repr(scorer) == repr(get_scorer("accuracy"))

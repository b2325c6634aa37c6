"""Feeds an engine's predictions to the metrics."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from runner.engines.predictions import ClassScores, Predictions
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut
from runner.metrics.metric import Metric, Response, needs_class_scores


def measure(wanted: Sequence[tuple[Metric, HeldOut]], predictions: Predictions) -> list[FoldScores]:
    """Each metric on its rows, for every candidate. Class scores are gone through once."""
    on_scores: dict[tuple[Metric, HeldOut], dict[int, FoldScores]]
    on_scores = {(metric, held): {} for metric, held in wanted if metric.needs != "values"}
    candidates = range(predictions.values.shape[1])
    for candidate, response in responses(predictions, candidates) if on_scores else ():
        for (metric, held), found in on_scores.items():
            found[candidate] = metric.measure(held, response.take(held.pairs))
    results = (
        _on_values(metric, held, predictions)
        if metric.needs == "values"
        else FoldScores.join([on_scores[metric, held][candidate] for candidate in candidates])
        for metric, held in wanted
    )
    return [replace(result, mean=join_equals(result.mean)) for result in results]


def responses(
    predictions: Predictions, candidates: Iterable[int]
) -> Iterator[tuple[int, Response]]:
    """As `Predictions.class_scores`, with each candidate's predicted classes."""
    assert predictions.class_scores is not None, "a model without them is refused beforehand"
    for candidate, scores in predictions.class_scores(candidates):
        yield candidate, Response(scores.votes, scores.total, predictions.values[:, candidate])


def perfect_score(metric: Metric, held: HeldOut) -> float:
    """What the truth itself scores: NaN if these rows cannot define the metric."""
    if metric.needs == "values":
        return metric.measure(held, held.y[:, None]).mean[0]
    certain = (held.y[:, None] == np.arange(held.n_classes)).astype(float)
    total = None if metric.needs == "decisions" else np.ones(len(held.y))
    return metric.measure(held, Response(certain, total, held.y)).mean[0]


def join_equals(means: np.ndarray) -> np.ndarray:
    """Give means that differ only by the order of their sums the very same value."""
    order = np.argsort(means)
    ranked = means[order]
    new = np.append(True, ~np.isclose(ranked[1:], ranked[:-1], rtol=1e-13, atol=0))
    joined = np.empty_like(means)
    joined[order] = ranked[new][np.cumsum(new) - 1]
    return joined


def of_choices(
    predictions: Predictions, pairs: np.ndarray, chosen: np.ndarray | int, metrics: Sequence[Metric]
) -> Predictions:
    """As one candidate: for each of these pairs, what the candidate `chosen` for it predicts."""
    chosen = np.broadcast_to(chosen, len(pairs))
    loss = predictions.expected_loss
    picked = Predictions(
        predictions.values[pairs, chosen][:, None],
        predictions.engine,
        expected_loss=None if loss is None else loss[pairs, chosen][:, None],
    )
    if not needs_class_scores(metrics):
        return picked
    merged, probable = np.empty(0), np.empty(len(pairs), bool)
    for candidate, response in responses(predictions, np.unique(chosen).tolist()):
        merged = merged if merged.size else np.empty((len(pairs), response.votes.shape[1]))
        own = chosen == candidate
        merged[own], probable[own] = response.take(pairs[own]).scores, response.total is not None
    if probable.any():  # decision values beside probabilities go onto their scale, in order
        merged[~probable] = (1 + merged[~probable] / (1 + np.abs(merged[~probable]))) / 2
    joined = ClassScores(merged, np.ones(len(pairs)) if probable.any() else None)
    return replace(picked, class_scores=lambda _: iter([(0, joined)]))


def _on_values(metric: Metric, held: HeldOut, predictions: Predictions) -> FoldScores:
    if predictions.expected_loss is None:
        return metric.measure(held, predictions.values[held.pairs])
    assert metric.from_loss is not None, "the closed form is only taken for metrics that it serves"
    return metric.from_loss(held, predictions.expected_loss[held.pairs])

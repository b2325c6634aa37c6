"""Feeds an engine's predictions to the metrics."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from runner.engines.predictions import ClassScores, Predictions
from runner.messages import InputError
from runner.metrics.held_out import HeldOut, Tally
from runner.metrics.names import Metric


def measure(wanted: Sequence[tuple[Metric, HeldOut]], predictions: Predictions) -> list[Tally]:
    """Each metric on its rows, for every candidate. Class scores are gone through once."""
    candidates = range(predictions.values.shape[1])
    on_scores = [(metric, held) for metric, held in wanted if metric.needs != "values"]
    columns: dict[tuple[Metric, HeldOut], dict[int, Tally]] = {key: {} for key in on_scores}
    if on_scores:
        for candidate, scores in _class_scores(on_scores[0][0], predictions, candidates):
            for metric, held in on_scores:
                _check(metric, scores)
                columns[metric, held][candidate] = metric.measure(held, _take(scores, held.pairs))
    tallies = (
        _on_values(metric, held, predictions)
        if metric.needs == "values"
        else Tally.join([columns[metric, held][candidate] for candidate in candidates])
        for metric, held in wanted
    )
    return [replace(tally, mean=join_equals(tally.mean)) for tally in tallies]


def join_equals(means: np.ndarray) -> np.ndarray:
    """Give means that differ only by the order of their sums the very same value."""
    order = np.argsort(means)
    ranked = means[order]
    new = np.append(True, ~np.isclose(ranked[1:], ranked[:-1], rtol=1e-13, atol=0))
    joined = np.empty_like(means)
    joined[order] = ranked[new][np.cumsum(new) - 1]
    return joined


def of_choices(
    predictions: Predictions, held: HeldOut, choices: Sequence[int], metrics: Sequence[Metric]
) -> Predictions:
    """As one candidate: what each split's own choice predicts for it. Its pairs are `held`'s."""
    chosen = np.repeat(choices, held.sizes)
    pairs = np.arange(len(predictions.values))[held.pairs]
    loss = predictions.expected_loss
    picked = Predictions(
        predictions.values[pairs, chosen][:, None],
        predictions.engine,
        expected_loss=None if loss is None else loss[pairs, chosen][:, None],
    )
    metric = next((metric for metric in metrics if metric.needs != "values"), None)
    if metric is None:
        return picked
    votes, total, ranks_only = np.empty((len(pairs), held.n_classes)), np.empty(len(pairs)), False
    for candidate, scores in _class_scores(metric, predictions, sorted(set(choices))):
        own = chosen == candidate
        part = _take(scores, pairs[own])
        votes[own], total[own] = part.votes, 1 if part.total is None else part.total
        ranks_only |= part.total is None
    joined = ClassScores(votes, None if ranks_only else total)
    return replace(picked, class_scores=lambda _: iter([(0, joined)]))


def _on_values(metric: Metric, held: HeldOut, predictions: Predictions) -> Tally:
    if predictions.expected_loss is None:
        return metric.measure(held, predictions.values[held.pairs])
    assert metric.from_loss is not None, "the closed form is only taken for metrics that it serves"
    return metric.from_loss(held, predictions.expected_loss[held.pairs])


def _class_scores(
    metric: Metric, predictions: Predictions, candidates: Iterable[int]
) -> Iterator[tuple[int, ClassScores]]:
    if predictions.class_scores is None:
        raise InputError(
            f"scoring={metric.name} needs a score for each class, which this model does not give. "
            "Use a metric of the predicted labels, such as accuracy or f1."
        )
    return predictions.class_scores(candidates)


def _check(metric: Metric, scores: ClassScores) -> None:
    if metric.needs == "probabilities" and scores.total is None:
        raise InputError(
            f"scoring={metric.name} needs probabilities, which this model does not give. "
            "Use roc_auc or average_precision, which only rank."
        )


def _take(scores: ClassScores, pairs: slice | np.ndarray) -> ClassScores:
    return ClassScores(scores.votes[pairs], None if scores.total is None else scores.total[pairs])

"""Feeds an engine's predictions to the metrics."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from runner.engines.predictions import ClassScores, Predictions
from runner.messages import InputError
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut
from runner.metrics.metric import Metric, Response


def measure(wanted: Sequence[tuple[Metric, HeldOut]], predictions: Predictions) -> list[FoldScores]:
    """Each metric on its rows, for every candidate. Class scores are gone through once."""
    candidates = range(predictions.values.shape[1])
    on_scores = [(metric, held) for metric, held in wanted if metric.needs != "values"]
    columns: dict[tuple[Metric, HeldOut], dict[int, FoldScores]] = {key: {} for key in on_scores}
    if on_scores:
        for candidate, scores in _class_scores(on_scores[0][0], predictions, candidates):
            for metric, held in on_scores:
                _check(metric, scores)
                part, y_pred = _take(scores, held.pairs), predictions.values[held.pairs, candidate]
                response = Response(part.votes, part.total, y_pred)
                columns[metric, held][candidate] = metric.measure(held, response)
    results = (
        _on_values(metric, held, predictions)
        if metric.needs == "values"
        else FoldScores.join([columns[metric, held][candidate] for candidate in candidates])
        for metric, held in wanted
    )
    return [replace(result, mean=join_equals(result.mean)) for result in results]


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
    parts = [
        (chosen == candidate, _take(scores, pairs[chosen == candidate]))
        for candidate, scores in _class_scores(metric, predictions, sorted(set(choices)))
    ]
    kinds = {part.total is None for _, part in parts}
    merged = np.empty((len(pairs), held.n_classes))
    for own, part in parts:
        if part.total is not None:
            merged[own] = part.votes / part.total[:, None]
        elif len(kinds) == 1:
            merged[own] = part.votes
        else:  # beside probabilities: onto their scale, in the same order
            merged[own] = (1 + part.votes / (1 + np.abs(part.votes))) / 2
    joined = ClassScores(merged, None if kinds == {True} else np.ones(len(pairs)))
    return replace(picked, class_scores=lambda _: iter([(0, joined)]))


def _on_values(metric: Metric, held: HeldOut, predictions: Predictions) -> FoldScores:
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
    if metric.needs == "decisions" and scores.total is not None:
        raise InputError(
            f"scoring={metric.name} needs decision values, but this model gives probabilities. "
            "Use a scorer of probabilities, such as log_loss."
        )


def _take(scores: ClassScores, pairs: slice | np.ndarray) -> ClassScores:
    return ClassScores(scores.votes[pairs], None if scores.total is None else scores.total[pairs])

"""The step from class scores to predicted classes, at a fixed or a tuned threshold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from runner.data.dataset import Dataset
from runner.decisions.tuning import Tuner, rewards_one_class
from runner.design import Design, Threshold
from runner.engines.predictions import Predictions
from runner.inference.choice import CrossFit
from runner.messages import InputError
from runner.metrics.metric import Metric
from runner.metrics.names import check_positive, choose_metrics


@dataclass(frozen=True, eq=False)
class Thresholded:
    """Predictions in which a row is positive if its score is at least its candidate's threshold.

    Attributes
    ----------
    thresholds, on_probability
        For each candidate, the value, and whether it is a probability or a decision value.
    baseline_class
        What a model that ignores the features predicts under the same rule.
    tuned_for
        None for a fixed threshold.
    cross_fitted
        If tuned: what the correction of the main splits' scores needs.
    """

    predictions: Predictions
    thresholds: np.ndarray
    on_probability: np.ndarray
    baseline_class: int
    tuned_for: Metric | None = None
    cross_fitted: CrossFit | None = None

    def of(self, candidate: int) -> tuple[float, bool]:
        return float(self.thresholds[candidate]), bool(self.on_probability[candidate])


def check_threshold(threshold: Threshold, dataset: Dataset, metrics: Sequence[Metric]) -> None:
    """Refuse a threshold that has no meaning here, or nothing to be tuned for."""
    if dataset.classes is None or len(dataset.classes) != 2:
        kind = "is a number" if dataset.classes is None else f"has {len(dataset.classes):,} classes"
        raise InputError(
            f"threshold={threshold} decides between two classes, but {dataset.target!r} {kind}. "
            "Leave it out."
        )
    if threshold != "tune":
        check_positive(f"threshold={threshold}", dataset)
        return
    cure = "Put a metric such as balanced_accuracy, f1 or cost first in scoring."
    if (metric := _tuned_for(metrics, dataset)) is None:
        names = " or ".join(metric.name for metric in metrics)
        raise InputError(f"threshold=tune has no aim, since no threshold changes {names}. {cure}")
    if rewards_one_class(metric, dataset.positive):
        raise InputError(
            f"threshold=tune would give every row one class, since that makes {metric.name} "
            f"perfect. {cure}"
        )


def apply_threshold(design: Design, predictions: Predictions) -> Thresholded:
    """Predict again from the held-out class scores. Nothing is fitted, and no test row is read.

    Each candidate gets a threshold of its own. In nested cross-validation an outer fold is
    predicted at the threshold that is tuned on its inner splits.
    """
    threshold, dataset, plan, metrics = (
        design.threshold,
        design.dataset,
        design.plan,
        design.metrics,
    )
    positive, count = dataset.positive, predictions.values.shape[1]
    assert positive is not None
    metric = _tuned_for(metrics, dataset) if threshold == "tune" else None
    main, nested = None, []
    if metric is not None:
        main = Tuner.of(design, plan.main, metric, cross_fits=True)
        for fold in plan.outer:
            outer = slice(*plan.splits.offsets[fold.split : fold.split + 2])
            nested.append((Tuner.of(design, fold.inner, metric), outer))

    positives = np.empty(predictions.values.shape[::-1], bool)
    crossed = np.empty((count, len(main.held.y) if main else 0), bool)
    without_part = np.empty((count, len(main.held.clusters) if main else 0))
    thresholds, on_probability = np.full(count, np.nan if main else threshold), np.ones(count, bool)
    for candidate, scores, probable in _positive_scores(predictions, positive):
        on_probability[candidate] = probable
        if main:
            own = scores[main.held.pairs]
            cuts, reached = main.tune(own, probable)
            thresholds[candidate], without_part[candidate] = cuts[0], reached[1:]
            crossed[candidate] = own >= cuts[1:][main.held.clusters.codes]
        positives[candidate] = scores >= thresholds[candidate]
        for inner, outer_pairs in nested:
            [cut], _ = inner.tune(scores[inner.held.pairs], probable)
            for pairs in (inner.held.pairs, outer_pairs):
                positives[candidate, pairs] = scores[pairs] >= cut

    training = predictions.training and at_thresholds(thresholds, predictions.training, positive)
    predictions = replace(predictions, values=_codes(positives, positive), training=training)
    if main:
        choosing = without_part.T if metric is metrics[0] else None
        cross_fit = CrossFit(main.held.clusters.codes, _codes(crossed, positive), choosing)
        guess = main.better_class()
        return Thresholded(predictions, thresholds, on_probability, guess, metric, cross_fit)
    common = np.mean(dataset.y[plan.train] == positive) >= thresholds[0]
    return Thresholded(predictions, thresholds, on_probability, int(common == positive))


def with_threshold(
    model: Pipeline, threshold: float, on_probability: bool, dataset: Dataset
) -> Pipeline:
    """The fitted pipeline, predicting the positive class from this score upwards."""
    assert dataset.classes is not None and dataset.positive is not None
    positive = dataset.classes.tolist()[dataset.positive]
    *steps, (name, estimator) = model.steps
    method = "predict_proba" if on_probability else "decision_function"
    decider = FixedThresholdClassifier(
        estimator, threshold=threshold, pos_label=positive, response_method=method
    )
    decider.estimator_ = estimator  # all that its `fit` would do, by fitting again
    return Pipeline([*steps, (name, decider)])


def at_thresholds(
    thresholds: np.ndarray, predictions: Predictions, positive: int | None
) -> Predictions:
    """Each candidate's predictions of other rows, at its threshold."""
    assert positive is not None
    positives = np.empty(predictions.values.shape[::-1], bool)
    for candidate, scores, _ in _positive_scores(predictions, positive):
        positives[candidate] = scores >= thresholds[candidate]
    return replace(predictions, values=_codes(positives, positive))


def _tuned_for(metrics: Sequence[Metric], dataset: Dataset) -> Metric | None:
    """The first metric of predicted classes.

    After a ranking metric, those that reward one class, such as recall, are only to be reported.
    If there is no other, it is balanced accuracy, which ranks thresholds as Youden's index does.
    """
    of_classes = [metric for metric in metrics if metric.needs == "values"]
    if not of_classes or of_classes[0] is metrics[0]:
        return next(iter(of_classes), None)
    usable = (metric for metric in of_classes if not rewards_one_class(metric, dataset.positive))
    return next(usable, None) or choose_metrics(["balanced_accuracy"], dataset)[0]


def _positive_scores(
    predictions: Predictions, positive: int
) -> Iterator[tuple[int, np.ndarray, bool]]:
    """Each candidate's scores for the positive class, and whether they are probabilities."""
    assert predictions.class_scores is not None
    for candidate, scores in predictions.class_scores(range(predictions.values.shape[1])):
        total = 1.0 if scores.total is None else scores.total
        own = np.divide(scores.votes[:, positive], total, dtype=float)
        yield candidate, own, scores.total is not None


def _codes(positives: np.ndarray, positive: int) -> np.ndarray:
    """From (candidates, pairs), true where positive, to the form of `Predictions.values`."""
    return (positives if positive else ~positives).view(np.uint8).T

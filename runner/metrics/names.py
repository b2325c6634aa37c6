"""The metrics by name, each with its direction and range, checked against the data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from math import inf
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names

from runner.data.dataset import Dataset
from runner.messages import InputError, Message, Private
from runner.metrics import confusion, curves, probing, rowwise
from runner.metrics.fold_scores import FoldScores
from runner.metrics.metric import Measure, Metric, needs_class_scores

__all__ = ["Metric", "choose_metrics", "needs_class_scores"]

_ALIASES = {
    "auc": "roc_auc",
    "brier_score": "brier",
    "matthews_corrcoef": "mcc",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "roc_auc_ovr": "roc_auc",
}

_RATIOS = {
    "precision": confusion.PRECISION,
    "recall": confusion.RECALL,
    "specificity": confusion.SPECIFICITY,
    "f1": confusion.F1,
    "f2": confusion.F2,
    "jaccard": confusion.JACCARD,
    "sensitivity": confusion.RECALL,
    "ppv": confusion.PRECISION,
    "npv": confusion.NPV,
}


def choose_metrics(
    names: Sequence[Any], dataset: Dataset, costs: tuple[float, float] = (1, 1)
) -> tuple[Metric, ...]:
    """The metrics that `scoring` gives, or the task's default. The first picks the winner.

    Parameters
    ----------
    names
        Each is a metric's name, a scikit-learn scorer, a function of ``(y_true, y_pred)``
        or of ``(estimator, X, y)``, or a pair of a name and one of these.
    costs
        For "cost": the price of a false negative, and of a false positive.

    Raises
    ------
    InputError
        If one does not fit the target, or needs more of a model than its predictions.
    """
    metrics: dict[str, Metric] = {}
    for entry in names or ["rmse" if dataset.classes is None else "accuracy"]:
        name, given = entry if isinstance(entry, tuple) else (None, entry)
        if isinstance(given, str):
            metric = _metric(given, dataset, costs)
        else:
            metric = probing.own_metric(name or _name(given), given, dataset, not metrics)
        if metric.of_positive:
            check_positive(f"scoring={metric.name}", dataset)
        if name is None and isinstance(given, str) and metric in metrics.values():
            continue
        base = name = str(name or metric.name)
        number = 1
        while name in metrics:
            number += 1
            name = f"{base}_{number}"
        metrics[name] = replace(metric, name=name)
    return tuple(metrics.values())


def check_positive(setting: str, dataset: Dataset) -> None:
    """Refuse a setting that depends on the positive class, if that could only be guessed."""
    if dataset.positive_is_guess:
        either = " or ".join(f"dataset.positive={label}" for label in dataset.class_names)
        start = f"{setting} depends on which class is positive, and the labels leave that open. "
        raise InputError(Message(start, "Set ", Private(either), "."))


def _name(function: Any) -> str:
    """That of the function inside a scorer or a partial."""
    function = getattr(function, "_score_func", function)
    function = getattr(function, "func", function)
    name = getattr(function, "__name__", type(function).__name__)
    return name if re.fullmatch(r"\w+", name) else "score"


def _metric(typed: str, dataset: Dataset, costs: tuple[float, float]) -> Metric:
    name = typed.strip().lower().removeprefix("neg_")
    name = _ALIASES.get(name, name)
    n_classes = 0 if dataset.classes is None else len(dataset.classes)
    for_classes, for_numbers = _for_classes(n_classes), _for_numbers()
    for_classes["cost"] = _cost(*costs)
    if name == "cost" and n_classes > 2:
        raise InputError(
            f"scoring={typed} prices the errors between two classes, but {dataset.target!r} has "
            f"{n_classes:,}. Use a scorer of your own, as in scoring=package.function."
        )
    if name == "mape" and not n_classes and not dataset.y.all():
        raise InputError(
            f"scoring={typed} divides by the target, but {dataset.target!r} is 0 in "
            f"{np.count_nonzero(dataset.y == 0):,} of its rows. Use scoring=mae."
        )
    if metric := (for_classes if n_classes else for_numbers).get(name):
        return metric
    if name in for_classes | for_numbers:
        raise _wrong_task(typed, dataset)
    scorer = {scorer.removeprefix("neg_"): scorer for scorer in get_scorer_names()}
    if name in scorer:
        if probing.task_of(scorer[name], dataset) not in (dataset.task, None):
            raise _wrong_task(typed, dataset)
        return probing.named_metric(name, scorer[name], dataset)
    close = get_close_matches(name, [*for_classes, *for_numbers, *scorer], n=1)
    usual = (n for n in (for_classes if n_classes else for_numbers) if not _is_variant(n))
    raise InputError(
        f"scoring={typed} is not a metric. {f'Did you mean {close[0]}? ' if close else ''}"
        f"Use one of {', '.join(usual)}, or the name of a scikit-learn scorer."
    )


def _is_variant(name: str) -> bool:
    return name.endswith(("_macro", "_micro", "_weighted"))


def _wrong_task(typed: str, dataset: Dataset) -> InputError:
    other, fitting = ("classification", "rmse, mae or r2")
    if dataset.classes is not None:
        other, fitting = ("regression", "accuracy, f1 or roc_auc")
    return InputError(
        f"scoring={typed} is for {other}, but the task for {dataset.target!r} is {dataset.task}. "
        f"Use a metric such as {fitting}, or set dataset.task={other}."
    )


def _error(name: str, measure: Measure, **fields: Any) -> Metric:
    return Metric(name, measure, greater_is_better=False, **{"high": inf, **fields})


def _cost(fn: float, fp: float) -> Metric:
    measure, from_counts = partial(rowwise.cost, fn, fp), partial(confusion.cost_of, fn, fp)
    return _error("cost", measure, high=max(fn, fp), of_positive=fn != fp, from_counts=from_counts)


def _of_ratio(name: str, ratio: confusion.Ratio, average: confusion.Average) -> Metric:
    measure = partial(confusion.averaged, ratio, average)
    return Metric(name, measure, from_counts=partial(confusion.average_of, ratio, average))


def _of_agreement(name: str, scale: confusion.Scale) -> Metric:
    measure = partial(confusion.agreement, scale)
    return Metric(name, measure, low=-1.0, from_counts=partial(confusion.agreement_of, scale))


def _for_numbers() -> dict[str, Metric]:
    def squared(summary: Callable[..., FoldScores]) -> dict[str, Any]:
        return {
            "measure": partial(summary, rowwise.squared_error),
            "from_loss": partial(summary, rowwise.as_given),
        }

    metrics = [
        _error("rmse", **squared(rowwise.root_mean)),
        _error("mse", **squared(rowwise.mean)),
        _error("mae", partial(rowwise.mean, rowwise.absolute_error)),
        Metric("r2", low=-inf, **squared(rowwise.explained)),
        _error("mape", partial(rowwise.mean, rowwise.relative_error)),
    ]
    return {metric.name: metric for metric in metrics}


def _for_classes(n_classes: int) -> dict[str, Metric]:
    """With more than two classes, a metric of one positive class is its macro average."""
    binary = n_classes == 2
    accuracy = Metric(
        "accuracy",
        partial(rowwise.mean, rowwise.hit),
        proportion=True,
        from_loss=partial(rowwise.mean, rowwise.complement),
        from_counts=confusion.accuracy_of,
    )
    roc = partial(curves.area_under, curves.roc, 0)
    average_precision = partial(
        curves.area_under, curves.precision_recall, curves.MIN_POSITIVES, False
    )
    worst_brier = 1.0 if binary else 2.0
    metrics = [
        accuracy,
        _error(
            "error",
            partial(rowwise.mean, rowwise.miss),
            high=1.0,
            proportion=True,
            from_loss=partial(rowwise.mean, rowwise.as_given),
            from_counts=partial(confusion.cost_of, 1, 1),
        ),
        _of_ratio("balanced_accuracy", confusion.RECALL, "balanced"),
        *(metric for name in _RATIOS for metric in _averages(name, binary)),
        *(replace(accuracy, name=f"{name}_micro") for name in ("precision", "recall", "f1")),
        _of_agreement("mcc", confusion.matthews_scale),
        _of_agreement("kappa", confusion.kappa_scale),
        Metric("roc_auc", partial(roc, False), needs="ranks"),
        Metric("roc_auc_ovr_weighted", partial(roc, True), needs="ranks"),
        Metric("average_precision", average_precision, needs="ranks", of_positive=binary),
        _error("log_loss", rowwise.log_loss, needs="probabilities"),
        _error("brier", rowwise.brier, needs="probabilities", high=worst_brier),
    ]
    return {metric.name: metric for metric in metrics}


def _averages(name: str, binary: bool) -> list[Metric]:
    ratio = _RATIOS[name]
    macro = _of_ratio(f"{name}_macro", ratio, "macro")
    weighted = _of_ratio(f"{name}_weighted", ratio, "weighted")
    positive = _of_ratio(name, ratio, "binary")
    positive = replace(positive, proportion=max(ratio.below) == 1, of_positive=True)
    return [positive if binary else replace(macro, name=name), macro, weighted]

"""The metrics by name, each with its direction and range, checked against the data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from math import inf
from typing import Any, Literal

import numpy as np
from sklearn.metrics import get_scorer_names

from runner.data.dataset import Dataset
from runner.messages import InputError
from runner.metrics import confusion, curves, rowwise, scorers
from runner.metrics.held_out import HeldOut, Tally

Measure = Callable[[HeldOut, Any], Tally]


@dataclass(frozen=True)
class Metric:
    """A way to score predictions. Errors are positive numbers."""

    name: str
    measure: Measure = field(compare=False, repr=False)
    greater_is_better: bool = True
    low: float = 0.0
    high: float = 1.0
    # `measure` gets all candidates' predicted values at once, or one candidate's ClassScores.
    needs: Literal["values", "ranks", "probabilities"] = "values"
    proportion: bool = False  # a count of successes among trials
    slow: bool = False  # a scikit-learn call for every score
    # The same from each row's expected loss, as leave-p-out in closed form gives it.
    from_loss: Measure | None = field(default=None, compare=False, repr=False)

    @property
    def sign(self) -> int:
        """The factor that makes a greater score a better one."""
        return 1 if self.greater_is_better else -1


_ALIASES = {
    "auc": "roc_auc",
    "brier_score": "brier",
    "matthews_corrcoef": "mcc",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "roc_auc_ovr": "roc_auc",
    "sensitivity": "recall",
}

_RATIOS = {
    "precision": confusion.PRECISION,
    "recall": confusion.RECALL,
    "specificity": confusion.SPECIFICITY,
    "f1": confusion.F1,
    "jaccard": confusion.JACCARD,
}


def choose_metrics(names: Sequence[str], dataset: Dataset) -> tuple[Metric, ...]:
    """The metrics that `scoring` names, or the task's default. The first picks the winner."""
    default = "rmse" if dataset.classes is None else "accuracy"
    metrics = (_metric(name, dataset) for name in names or [default])
    return tuple({metric.name: metric for metric in metrics}.values())


def needs_class_scores(metrics: Sequence[Metric]) -> bool:
    return any(metric.needs != "values" for metric in metrics)


def _metric(typed: str, dataset: Dataset) -> Metric:
    name = typed.strip().lower().removeprefix("neg_")
    name = _ALIASES.get(name, name)
    n_classes = 0 if dataset.classes is None else len(dataset.classes)
    for_classes, for_numbers = _for_classes(n_classes), _for_numbers()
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
        return _by_scikit_learn(scorer[name], dataset, n_classes)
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


def _for_numbers() -> dict[str, Metric]:
    def squared(summary: Callable[..., Tally]) -> dict[str, Any]:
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
    )
    balanced = partial(confusion.averaged, confusion.RECALL, "balanced")
    roc = partial(curves.area_under, curves.roc)
    average_precision = partial(curves.area_under, curves.precision_recall, False)
    worst_brier = 1.0 if binary else 2.0
    metrics = [
        accuracy,
        Metric("balanced_accuracy", balanced),
        *(metric for name in _RATIOS for metric in _averages(name, binary)),
        *(replace(accuracy, name=f"{name}_micro") for name in ("precision", "recall", "f1")),
        Metric("mcc", confusion.matthews, low=-1.0),
        Metric("roc_auc", partial(roc, False), needs="ranks"),
        Metric("roc_auc_ovr_weighted", partial(roc, True), needs="ranks"),
        Metric("average_precision", average_precision, needs="ranks"),
        _error("log_loss", rowwise.log_loss, needs="probabilities"),
        _error("brier", rowwise.brier, needs="probabilities", high=worst_brier),
    ]
    return {metric.name: metric for metric in metrics}


def _averages(name: str, binary: bool) -> list[Metric]:
    measure = partial(confusion.averaged, _RATIOS[name])
    macro = Metric(f"{name}_macro", partial(measure, "macro"))
    weighted = Metric(f"{name}_weighted", partial(measure, "weighted"))
    positive = Metric(name, partial(measure, "binary"), proportion=name != "f1")
    return [positive if binary else replace(macro, name=name), macro, weighted]


def _by_scikit_learn(scorer: str, dataset: Dataset, n_classes: int) -> Metric:
    if bool(re.search("error|deviance|variance", scorer)) == bool(n_classes):
        raise _wrong_task(scorer, dataset)
    name = scorer.removeprefix("neg_")
    on_scores = bool(re.search("roc_auc|top_k|log_loss|brier", name))
    _try_out(scorer, dataset, n_classes, on_scores)
    low, high = _range(scorer)
    return Metric(
        name,
        partial(scorers.on_scores if on_scores else scorers.on_values, scorer),
        greater_is_better=name == scorer,
        low=low,
        high=high,
        needs="ranks" if "top_k" in name else "probabilities" if on_scores else "values",
        slow=True,
    )


def _range(scorer: str) -> tuple[float, float]:
    if re.match("neg_|mutual_info|positive_likelihood", scorer):
        return 0.0, inf
    if re.match("d2_|explained_variance|adjusted_", scorer):
        return -inf, 1.0
    return 0.0, 1.0


def _try_out(scorer: str, dataset: Dataset, n_classes: int, on_scores: bool) -> None:
    """Let scikit-learn say now, and not after the fits, what it has against this target."""
    y = np.arange(n_classes) if n_classes else np.array([dataset.y.min(), dataset.y.max()])
    answers = np.eye(n_classes) if on_scores else y if n_classes else np.abs(y) + 1
    try:
        scorers.call(scorer, n_classes)(y, answers)
    except ValueError as error:
        raise InputError(
            f"scoring={scorer} does not fit the target {dataset.target!r}: "
            f"{str(error).rstrip('.')}. Use another metric."
        ) from error

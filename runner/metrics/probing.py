"""Turns a scorer into a metric by trying it on made-up predictions, before anything is fitted.

The trial finds what the scorer asks of a model, which way is better, and where its range ends.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, make_scorer

from runner.data.dataset import Dataset
from runner.messages import InputError, Message, Private
from runner.metrics.metric import Metric, Needs
from runner.metrics.scorers import NeedsModelError, Scorer, on_scores, on_values

TRIAL_ROWS = 48
RANDOM_TRIALS = 6  # so that a score which is 0 at chance is seen to go below it
ROUNDING = 1e-6

# By scikit-learn's convention, a function's second parameter says what it takes.
_METHODS = {
    "decision": "decision_function",
    "score": ("decision_function", "predict_proba"),
    "prob": "predict_proba",
}

Outputs = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class _Trial:
    """Some rows of the table, with good and bad predictions for them."""

    rows: np.ndarray
    y: np.ndarray
    good: list[Outputs]
    bad: list[Outputs]

    def scores(self, scorer: Scorer, predictions: list[Outputs]) -> np.ndarray:
        """NaN where the scorer refuses the predictions, as RMSLE does negative ones."""
        values = np.full(len(predictions), np.nan)
        for number, outputs in enumerate(predictions):
            try:
                values[number] = scorer.call(self.rows, self.y, outputs)[0]
            except NeedsModelError:
                raise
            except Exception:
                continue
        return values

    @property
    def ordinary(self) -> Outputs:
        return self.bad[0]


def own_metric(name: str, function: Any, dataset: Dataset, chooses: bool) -> Metric:
    """A user's scorer or function of `(y_true, y_pred)`. It sees the source's labels."""
    trial, failure = _trial(dataset), None
    for reading, takes_rows in _readings(name, function):
        scorer = Scorer(reading, dataset, dataset.classes, takes_rows)
        try:
            metric = _metric(name, scorer, trial, function)
        except InputError as error:
            failure = failure or error
            continue
        if chooses:
            _check_direction(name, scorer, trial, declared=reading is function)
        return metric
    assert failure is not None
    raise failure


def named_metric(name: str, scorer_name: str, dataset: Dataset) -> Metric:
    """One of scikit-learn's. These take class 1 for the positive one, so they see class codes."""
    function, labels = get_scorer(scorer_name), None
    if dataset.classes is not None:
        labels = np.arange(len(dataset.classes))[:: -1 if dataset.positive == 0 else 1]
    return _metric(name, Scorer(function, dataset, labels, False), _trial(dataset), function)


def task_of(scorer_name: str, dataset: Dataset) -> str | None:
    """A scorer is for classes if it takes words for labels, else for numbers if it takes those."""
    function, rows = get_scorer(scorer_name), np.arange(4)
    for task, labels, y, outputs in (
        ("classification", np.array(["a", "b"]), rows % 2, _of_classes(rows // 2, 2, 0.6)),
        ("regression", None, rows + 0.5, {"predict": rows + 0.25}),
    ):
        scorer = Scorer(function, dataset, labels, False)
        if not np.isnan(_Trial(rows, y, [], []).scores(scorer, [outputs])[0]):
            return task
    return None


def _readings(name: str, function: Any) -> Iterator[tuple[Callable[..., Any], bool]]:
    """The ways to call it that its signature allows, each with whether it gets the real X."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        signature = inspect.Signature()
    if not _accepts(signature, 2) and not _accepts(signature, 3):
        raise InputError(
            f"scoring={name} is not a scorer. Give a metric's name, a function of "
            "(y_true, y_pred) or of (estimator, X, y), or the result of make_scorer."
        )
    if _accepts(signature, 2):
        second = [*signature.parameters, ""][1]
        method = next((_METHODS[word] for word in _METHODS if word in second), "predict")
        yield make_scorer(function, response_method=method), False
    if _accepts(signature, 3):
        yield function, not isinstance(function, type(get_scorer("r2")))


def _accepts(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True


def _metric(name: str, scorer: Scorer, trial: _Trial, source: Any) -> Metric:
    try:
        needs, method = _needs(name, scorer, trial)
        good, bad = trial.scores(scorer, trial.good), trial.scores(scorer, trial.bad)
    except NeedsModelError as error:
        raise InputError(
            f"scoring={name} {error}, but scores are computed from stored predictions. Let it call "
            "only predict, predict_proba or decision_function on its X, or use runner.GridSearchCV."
        ) from error
    values = np.concatenate([good, bad])
    values = values[np.isfinite(values)]
    if not len(values):
        raise InputError(f"scoring={name} gives no number for this target. Use another metric.")
    greater_is_better = _direction(good, bad) >= 0
    negated = greater_is_better and values.max() < ROUNDING and values.min() < 0
    if negated:
        values, greater_is_better = -values, False
    scorer = replace(scorer, sign=-1 if negated else 1, additive=_is_additive(scorer, trial))
    measure = (
        partial(on_values, scorer) if needs == "values" else partial(on_scores, scorer, method)
    )
    # The trial spans the best and worst predictions, so an extreme at a round number is an end.
    low = next((end for end in (0.0, -1.0) if abs(values.min() - end) < ROUNDING), -inf)
    high = 1.0 if abs(values.max() - 1) < ROUNDING else inf
    if not greater_is_better and values.min() >= 0:
        low = 0.0  # an error, even one that refuses perfect predictions
    return Metric(name, measure, greater_is_better, low, high, needs, scorer=source)


def _needs(name: str, scorer: Scorer, trial: _Trial) -> tuple[Needs, str]:
    """What the model must give, and the method by which the scorer takes probabilities."""
    outputs = trial.ordinary
    try:
        value, called = scorer.call(trial.rows, trial.y, outputs)
    except NeedsModelError:
        raise
    except Exception as error:
        cause = Private(str(error).rstrip("."))
        start = f"scoring={name} does not fit the target {scorer.dataset.target!r}: "
        raise InputError(Message(start, cause, ". Use another metric.")) from error
    if called <= {"predict"}:
        return "values", ""

    def given(method: str, scores: np.ndarray) -> float:
        return trial.scores(scorer, [{"predict": outputs["predict"], method: scores}])[0]

    decisions = outputs["decision_function"]
    by_decisions = given("decision_function", decisions)
    only_ranks = np.isclose(by_decisions, given("decision_function", 3 * decisions + 1))
    if np.isnan(given("predict_proba", outputs["predict_proba"])):
        return "ranks" if only_ranks else "decisions", "decision_function"
    takes_either = only_ranks and np.isclose(by_decisions, value)
    return "ranks" if takes_either else "probabilities", "predict_proba"


def _direction(good: np.ndarray, bad: np.ndarray) -> int:
    """1 if good predictions score above bad ones, -1 if below, 0 if the trial does not say."""
    good, bad = good[~np.isnan(good)], bad[~np.isnan(bad)]
    if not len(good) or not len(bad):
        return 0
    above = (bad < good[0]).mean() > 0.5 and bad.max() <= good[0] + ROUNDING
    below = (bad > good[0]).mean() > 0.5 and bad.min() >= good[0] - ROUNDING
    return int(above) - int(below)


def _check_direction(name: str, scorer: Scorer, trial: _Trial, declared: bool) -> None:
    """A scorer declares that greater is better; a plain function has to show its direction."""
    direction = _direction(trial.scores(scorer, trial.good), trial.scores(scorer, trial.bad))
    if declared and direction < 0:
        raise InputError(
            f"scoring={name} gives right predictions a lower score than wrong ones, so the worst "
            "candidate would win. Negate it, or pass greater_is_better=False to make_scorer."
        )
    if not declared and direction == 0:
        raise InputError(
            f"scoring={name} does not show whether greater is better: right predictions score "
            "neither above nor below wrong ones. Say which with make_scorer."
        )


def _is_additive(scorer: Scorer, trial: _Trial) -> bool:
    twice = np.tile(np.arange(len(trial.y)), 2)
    doubled = {name: output[twice] for name, output in trial.ordinary.items()}
    [once] = trial.scores(scorer, [trial.ordinary])
    [both] = _Trial(trial.rows[twice], trial.y[twice], [], []).scores(scorer, [doubled])
    return bool(once and np.isclose(both, 2 * once, atol=0))


def _trial(dataset: Dataset) -> _Trial:
    random, y = np.random.default_rng(0), dataset.y
    if dataset.classes is None:
        rows = np.argsort(y)[np.linspace(0, len(y) - 1, TRIAL_ROWS).astype(int)]
        y = y[rows].astype(float)
        near = y + (y.mean() - y) / 1000
        far = 1e3 * (np.ptp(y) + np.abs(y).max() + 1)
        shuffled = [random.permutation(near) for _ in range(RANDOM_TRIALS)]
        good, bad = [y, near], [*shuffled, np.full(len(y), y.mean()), y + far, y - far]
        return _Trial(rows, y, [{"predict": p} for p in good], [{"predict": p} for p in bad])
    count, present = len(dataset.classes), np.unique(y)
    each = max(TRIAL_ROWS // count, 2)
    rows = np.concatenate([np.resize(np.flatnonzero(y == code)[:each], each) for code in present])
    y = y[rows].astype(np.intp)
    wrong = (y + 1) % count
    near = np.where(np.arange(len(y)) % (each * max(count // 4, 1)) == 0, wrong, y)
    guesses = [random.dirichlet(np.ones(count), len(y)) for _ in range(RANDOM_TRIALS)]
    bad_classes = [_outputs(guess) for guess in guesses]
    bad_classes += [_of_classes(wrong, count, 1), _of_classes(0 * y, count, 1)]
    return _Trial(rows, y, [_of_classes(y, count, 1), _of_classes(near, count, 0.9)], bad_classes)


def _of_classes(y_pred: np.ndarray, count: int, confidence: float) -> Outputs:
    chosen = y_pred[:, None] == np.arange(count)
    return _outputs(np.where(chosen, confidence, (1 - confidence) / (count - 1)))


def _outputs(probabilities: np.ndarray) -> Outputs:
    return {
        "predict": probabilities.argmax(axis=1),
        "predict_proba": probabilities,
        "decision_function": 8 * probabilities - 4,
    }

"""One fit and its predictions, the same for a fold and for the final model."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from runner.data.given import take_rows
from runner.learners.errors import FitError
from runner.learners.estimators import is_a
from runner.learners.inner import bind_inner_splits, early_stopping_split
from runner.learners.labels import EncodedLabelsClassifier
from runner.learners.neighbours import keep_distances_exact
from runner.learners.recording import recorded_warnings
from runner.learners.traits import ScoredByDecisions, has_probabilities, is_foreign
from runner.messages import InputError, Message, Private
from runner.splits.rows import Rows

# For these, `predict` would repeat all the work of `predict_proba`.
_PREDICT_THEIR_LIKELIEST = (
    "sklearn.neighbors.KNeighborsClassifier",
    "runner.learners.tie_rules.TieRuleKNeighborsClassifier",
    "sklearn.ensemble.RandomForestClassifier",
    "sklearn.ensemble.HistGradientBoostingClassifier",
)
_UNSEEN_DECISION = float(np.finfo(np.float32).min)


class Predicted(NamedTuple):
    y_pred: np.ndarray  # positions in the class list, or numbers
    class_scores: np.ndarray | None = None  # (rows, classes): probabilities or decision values


def fit(estimator: Any, table: Any, rows: Rows, classes: np.ndarray | None) -> Any:
    """Fit in place, on the source labels if it takes them. Use the estimator that is returned."""
    if isinstance(estimator, ScoredByDecisions):  # the mark must stay outermost
        return ScoredByDecisions([("model", fit(estimator[-1], table, rows, classes))])
    labels = rows.y if classes is None else classes[rows.y]
    keep_distances_exact(estimator, table)
    bind_inner_splits(estimator, rows)
    if split := early_stopping_split(estimator, rows):
        train, stop = split
        validation = {"X_val": take_rows(table, stop), "y_val": labels[stop]}
        return estimator.fit(take_rows(table, train), labels[train], **validation)
    # scikit-learn's classifiers take any labels. Others may refuse them, or turn booleans into 0/1.
    if labels.dtype == bool and is_foreign(estimator):
        return EncodedLabelsClassifier(estimator).fit(table, labels)
    try:
        estimator.fit(table, labels)
    except (TypeError, ValueError):
        if classes is None or not is_foreign(estimator) or _are_codes(labels):
            raise
        return EncodedLabelsClassifier(estimator).fit(table, labels)
    return estimator


def _are_codes(labels: np.ndarray) -> bool:
    distinct = np.unique(labels).tolist()
    return distinct == list(range(len(distinct)))


def predict(estimator: Any, table: Any, classes: np.ndarray | None, scores: bool) -> Predicted:
    """The predictions and, if `scores` are asked for and it has any, those for every class."""
    if classes is None:
        return Predicted(finite(np.ravel(estimator.predict(table)).astype(float)))
    index = pd.Index(classes)
    class_scores = _class_scores(estimator, table, index) if scores else None
    if class_scores is not None and is_a(estimator, *_PREDICT_THEIR_LIKELIEST, exactly=True):
        codes = class_scores.argmax(axis=1)
    else:
        codes = index.get_indexer(np.ravel(estimator.predict(table)))
    if (codes < 0).any():
        raise ValueError("it predicted a label that is not one of the classes")
    return Predicted(codes.astype(np.min_scalar_type(len(classes) - 1)), class_scores)


def _class_scores(estimator: Any, table: Any, classes: pd.Index) -> np.ndarray | None:
    if has_probabilities(estimator):
        seen, unseen = estimator.predict_proba(table), 0.0
    elif hasattr(estimator, "decision_function"):
        seen, unseen = estimator.decision_function(table), _UNSEEN_DECISION
        seen = np.column_stack([-seen, seen]) if seen.ndim == 1 else seen
    else:
        return None
    scores = np.full((len(seen), len(classes)), unseen)
    scores[:, classes.get_indexer(estimator.classes_)] = finite(seen)
    return scores


def from_outputs(
    outputs: Iterable[np.ndarray], labels: Any, classes: np.ndarray | None, scores: bool
) -> Iterator[Predicted]:
    """As `predict`, from each of a regressor's predictions or a classifier's probabilities.

    `labels` are the classes that the probabilities' columns stand for.
    """
    if classes is None:
        yield from (Predicted(finite(np.ravel(each).astype(float))) for each in outputs)
        return
    places = pd.Index(classes).get_indexer(labels).astype(np.min_scalar_type(len(classes) - 1))
    for probabilities in outputs:
        class_scores = np.zeros((len(probabilities), len(classes))) if scores else None
        if class_scores is not None:
            class_scores[:, places] = probabilities
        yield Predicted(places[finite(probabilities).argmax(axis=1)], class_scores)


def finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError("its predictions are not all finite numbers")
    return values


@contextmanager
def watched(what: str, warned: list[str]) -> Iterator[None]:
    """Turn a failure into a `FitError` that names `what`, and add each warning to `warned`."""
    with recorded_warnings() as caught:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            cause = str(error).strip() or type(error).__name__
            raise FitError(Message(f"{what} failed: ", Private(cause))) from error
    warned.extend(set(caught))

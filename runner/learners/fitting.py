"""One fit and its answers, the same for a fold and for the final model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from runner.learners.estimators import parts
from runner.messages import InputError, JobError

# Brute force takes distances from squared norms, which loses this ratio, squared, of 1e16.
_SAFE_NORM_TO_SPREAD = 1e5


def is_knn(estimator: Any) -> bool:
    return any(hasattr(part, "kneighbors") for part in parts(estimator))


def in_rank_order(rows: np.ndarray, by_rank: np.ndarray) -> np.ndarray:
    """scikit-learn gives equal distances to the earlier row, so the order must be a fair one."""
    chosen = np.zeros(len(by_rank), dtype=bool)
    chosen[rows] = True
    return by_rank[chosen[by_rank]]


def fit(estimator: Any, table: Any, labels: np.ndarray) -> Any:
    if _searches_by_norms(estimator) and _norms_dwarf_spread(table):
        estimator.set_params(algorithm="kd_tree")
    if _stops_early_by_strata(estimator) and pd.Series(labels).value_counts().min() == 1:
        estimator.set_params(early_stopping=False)
    estimator.fit(table, labels)
    return estimator


def _stops_early_by_strata(estimator: Any) -> bool:
    """From 10,000 rows boosting sets some of each class aside, and fails on a class of one row."""
    boosts = type(estimator).__name__ == "HistGradientBoostingClassifier"
    return boosts and estimator.early_stopping == "auto"


def _searches_by_norms(estimator: Any) -> bool:
    if not hasattr(estimator, "kneighbors") or getattr(estimator, "algorithm", None) != "auto":
        return False
    metric = estimator.metric
    return metric in ("euclidean", "l2") or (metric == "minkowski" and estimator.p == 2)


def _norms_dwarf_spread(table: Any) -> bool:
    if sparse.issparse(table):
        return False
    low, high = np.min(table, axis=0), np.max(table, axis=0)
    spread = (high - low)[high > low]
    return len(spread) > 0 and max(high.max(), -low.min()) > _SAFE_NORM_TO_SPREAD * spread.min()


def answer(
    estimator: Any, table: Any, classes: np.ndarray | None, scores: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Predictions as class codes or numbers and, if asked, scores over the whole class list."""
    if classes is None:
        return _finite(np.ravel(estimator.predict(table)).astype(float)), None
    index = pd.Index(classes)
    votes = _class_scores(estimator, table, index) if scores else None
    if votes is not None and _predicts_its_likeliest(estimator):
        codes = votes.argmax(axis=1)
    else:
        codes = index.get_indexer(np.ravel(estimator.predict(table)))
    if (codes < 0).any():
        raise ValueError("it predicted a label that is not one of the classes")
    return codes.astype(np.min_scalar_type(len(classes) - 1)), votes


def _predicts_its_likeliest(estimator: Any) -> bool:
    """For these, `predict` would repeat all the work of `predict_proba`."""
    kinds = ("KNeighborsClassifier", "RandomForestClassifier", "HistGradientBoostingClassifier")
    return type(estimator).__name__ in kinds


def _class_scores(estimator: Any, table: Any, classes: pd.Index) -> np.ndarray | None:
    if hasattr(estimator, "predict_proba"):
        seen, unseen = estimator.predict_proba(table), 0.0
    elif hasattr(estimator, "decision_function"):
        seen, unseen = estimator.decision_function(table), float(np.finfo(np.float32).min)
        seen = np.column_stack([-seen, seen]) if seen.ndim == 1 else seen
    else:
        return None
    votes = np.full((len(seen), len(classes)), unseen)
    votes[:, classes.get_indexer(estimator.classes_)] = _finite(seen)
    return votes


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError("its predictions are not all finite numbers")
    return values


@contextmanager
def watched(what: str, heard: list[str]) -> Iterator[None]:
    """Turn a failure into a `JobError` that names `what`, and add each warning to `heard`."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            cause = str(error).strip() or type(error).__name__
            raise JobError(f"{what} failed: {cause}") from error
    heard.extend({f"{w.category.__name__}: {str(w.message).strip()}" for w in caught})

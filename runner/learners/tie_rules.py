"""scikit-learn's kNN estimators with a stated rule for neighbours that are equally far away.

A saved model carries these classes by value, so they use nothing else of the package.
"""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from runner.learners.estimators import final_step

# Consecutive distances, or two classes' votes, that differ by less than this share are tied.
# Scaling and the order of a sum move them by about 1e-15, and by 1e-11 in a column whose steps
# are 1e-5 of its spread. Distinct neighbours come this close about once in a million predictions.
TOLERANCE = 1e-9

# Cosine distances below these are rounding error: from unit vectors, and from a dot product.
COSINE_ZERO, SPARSE_COSINE_ZERO = 1e-28, 1e-14
ZERO_LENGTH = 10 * float(np.finfo(np.float64).eps)  # as in scikit-learn's `normalize`

_BATCH_CELLS = 2_000_000  # bounds the working memory of a prediction
_SPARE_NEIGHBOURS = 4  # asked for beyond K, so that a small tie needs no second search
_FEW_COPIES = 16  # so many copies of a row are cheaper to find than to merge


def unit_rows(points: np.ndarray) -> np.ndarray:
    """Rows of length 1. A last column puts rows of zeros at right angles to all other rows."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64))[:, None]
    zero = lengths < ZERO_LENGTH
    return np.hstack([points / np.where(zero, np.inf, lengths), zero])


def distance_weights(distances: np.ndarray) -> np.ndarray:
    """1 / distance; as in scikit-learn, neighbours at distance zero take all the weight."""
    with np.errstate(divide="ignore"):
        weights = 1 / distances
    touching = np.isinf(weights[:, 0])
    weights[touching] = np.isinf(weights[touching])
    return weights


class _Neighbourhoods:
    """Training rows, and sums over the K nearest of them under a tie rule."""

    def __init__(self, model: Any, points: Any, summands: sparse.csr_array) -> None:
        metric, dense = model.effective_metric_, not sparse.issparse(points)
        self.cosine, self.shares = metric == "cosine", model.ties == "share"
        self.euclidean = dense and metric in ("euclidean", "l2", "cosine")
        self.points = unit_rows(points) if dense and self.cosine else points
        self.summands, self.counts = summands, np.ones(points.shape[0])
        if dense and metric != "precomputed":
            self._merge_copies(model.n_neighbors)
        self.search = None  # the model's own serves, unless its rows or their names differ
        if self.points is not points or hasattr(model, "feature_names_in_"):
            params = {key: getattr(model, key) for key in NearestNeighbors().get_params()}
            params |= {"metric": "euclidean"} if self.euclidean else {}
            self.search = NearestNeighbors(**params).fit(self.points)

    def _merge_copies(self, k: int) -> None:
        """Or else each query would have to find every copy of its neighbours."""
        points = np.ascontiguousarray(self.points)
        marks = np.sort(np.einsum("ij,j->i", points, np.sqrt(np.arange(2, points.shape[1] + 2))))
        if not (marks[k + _FEW_COPIES :] == marks[: -k - _FEW_COPIES]).any():
            return
        whole = points.view(np.dtype((np.void, points[0].nbytes))).ravel()
        _, first, kinds, counts = np.unique(whole, True, True, True)
        if self.shares:
            members = sparse.csr_array((self.counts, (kinds, np.arange(len(kinds)))))
            self.points, self.summands, self.counts = points[first], members @ self.summands, counts
        else:
            earlier = np.arange(len(kinds)) - np.repeat(counts.cumsum() - counts, counts)
            kept = np.sort(np.argsort(kinds, kind="stable")[earlier < k])
            self.points, self.summands = points[kept], self.summands[kept]
            self.counts = self.counts[kept]

    def sums(self, model: Any, queries: Any) -> np.ndarray:
        """Each query's weighted sum of its neighbours' summands, up to a factor of its own."""
        if self.euclidean:
            queries = queries.toarray() if sparse.issparse(queries) else queries
            queries = unit_rows(queries) if self.cosine else queries
        sums = np.empty((queries.shape[0], self.summands.shape[1]))
        pending, width = np.arange(len(sums)), model.n_neighbors + _SPARE_NEIGHBOURS
        while len(pending):
            width, unfinished = min(width, len(self.counts)), []
            for batch in gen_batches(len(pending), max(1, _BATCH_CELLS // width)):
                chosen = pending[batch]
                distances, rows, beyond = self._nearest(model, queries[chosen], width)
                weights, reach = self._weights(model, distances, rows)
                starts = np.arange(len(rows) + 1) * width
                shape = (len(rows), len(self.counts))
                picks = sparse.csr_array((weights.ravel(), rows.ravel(), starts), shape)
                sums[chosen] = (picks @ self.summands).toarray()
                cut_short = (beyond <= reach * (1 + TOLERANCE)) & (width < len(self.counts))
                unfinished.append(chosen[cut_short])
            pending, width = np.concatenate(unfinished), 8 * width
        return sums

    def _nearest(self, model: Any, queries: Any, width: int) -> tuple[np.ndarray, ...]:
        """Distances and rows in order, and a distance that no other row is closer than."""
        search = model if self.search is None else self.search
        distances, rows = search.kneighbors(queries, width)
        beyond = distances[:, -1].astype(np.float64)
        if self.euclidean:
            # Brute force takes distances from norms, whose rounding would break ties.
            queries, columns = queries.astype(np.float64), queries.shape[1]
            if search.algorithm in ("auto", "brute"):
                norms = np.linalg.norm(queries, axis=1) + beyond
                error = 2 * (columns + 8) * np.finfo(self.points.dtype).eps * norms**2
                beyond = np.sqrt(np.maximum(beyond**2 - error, 0))
            distances = np.empty(rows.shape)
            for batch in gen_batches(len(rows), max(1, _BATCH_CELLS // 32 // (width * columns))):
                differences = self.points[rows[batch]] - queries[batch, None]
                distances[batch] = np.sqrt(np.einsum("ijk,ijk->ij", differences, differences))
            order = np.argsort(distances, axis=1)
            distances, rows = (np.take_along_axis(a, order, 1) for a in (distances, rows))
            if self.cosine:
                distances, beyond = distances**2 / 2, beyond**2 / 2
        if self.cosine:
            zero = COSINE_ZERO if self.euclidean else SPARSE_COSINE_ZERO
            distances, beyond = (np.where(a < zero, 0.0, a) for a in (distances, beyond))
        return distances.astype(np.float64), rows, beyond

    def _weights(self, model: Any, distances: np.ndarray, rows: np.ndarray) -> tuple[Any, Any]:
        """Each row's weight, and how far the tie at the K-th place reaches. Reorders `rows`."""
        k, counts = model.n_neighbors, self.counts[rows]
        groups = np.zeros(rows.shape, int)
        groups[:, 1:] = (distances[:, 1:] > distances[:, :-1] * (1 + TOLERANCE)).cumsum(axis=1)
        kth = np.take_along_axis(groups, (counts.cumsum(axis=1) < k).sum(axis=1)[:, None], 1)
        closer, tied = groups < kth, groups == kth
        if self.shares:
            # In whole numbers, so that equal shares of the vote are equal to the bit.
            places_left = k - (counts * closer).sum(axis=1, keepdims=True)
            weights = closer * (counts * tied).sum(axis=1, keepdims=True) + tied * places_left
        else:
            rows[:] = np.take_along_axis(rows, np.lexsort((rows, groups)), 1)
            weights = np.broadcast_to(np.arange(rows.shape[1]) < k, rows.shape)
        if model.weights not in (None, "uniform"):
            weigh = model.weights if callable(model.weights) else distance_weights
            weights = weights * weigh(distances)
        return weights.astype(np.float64), np.where(tied, distances, 0).max(axis=1)


class _TieRuleMixin:
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        ties: Literal["share", "first"] = "share",
    ) -> None:
        self.n_neighbors, self.weights, self.ties = n_neighbors, weights, ties
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.p, self.metric, self.metric_params = p, metric, metric_params
        self.radius = None

    def _keep(self, X: Any, summands: sparse.csr_array) -> Self:
        self.neighbourhoods_ = _Neighbourhoods(self, self._as_floats(X), summands)
        return self

    def _sums(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self.n_neighbors > (rows := int(self.neighbourhoods_.counts.sum())):
            raise ValueError(f"n_neighbors is {self.n_neighbors}, but it was fitted on {rows} rows")
        return self.neighbourhoods_.sums(self, self._as_floats(X))

    def _as_floats(self, X: Any) -> Any:
        floats = [np.float64, np.float32]
        return validate_data(
            self, X, reset=False, accept_sparse="csr", dtype=floats, ensure_all_finite=False
        )


class TieRuleKNeighborsClassifier(_TieRuleMixin, KNeighborsClassifier):
    """`KNeighborsClassifier` for one target, with one more parameter.

    Parameters
    ----------
    ties : {"share", "first"}
        Rows as far away as the K-th neighbour share the places that are left equally, or the
        earliest of them take these places. A tied vote goes to the first class.
    """

    def fit(self, X: Any, y: Any) -> Self:
        super().fit(X, y := column_or_1d(y))
        codes = np.searchsorted(self.classes_, y)
        return self._keep(X, sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), codes))))

    def predict_proba(self, X: Any) -> np.ndarray:
        votes = self._sums(X)
        top = votes.max(axis=1, keepdims=True)
        votes = np.where(votes >= top * (1 - TOLERANCE), top, votes)
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        leaders = self.predict_proba(X).argmax(axis=1)
        return self.classes_[leaders]


class TieRuleKNeighborsRegressor(_TieRuleMixin, KNeighborsRegressor):
    """`KNeighborsRegressor` for one target, with the `ties` of `TieRuleKNeighborsClassifier`."""

    def fit(self, X: Any, y: Any) -> Self:
        super().fit(X, y := column_or_1d(y, dtype=np.float64))
        return self._keep(X, sparse.csr_array(np.column_stack([y, np.ones(len(y))])))

    def predict(self, X: Any) -> np.ndarray:
        totals, weights = self._sums(X).T
        return totals / weights


def with_tie_rule(estimator: Any, ties: Literal["share", "first"], widens: bool = False) -> Any:
    """With our class in place of scikit-learn's, if it ends in one. Pipelines change in place.

    If it `widens`, such a pipeline first makes float64 of float32, whose scaling would break ties.
    """
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        estimator.steps[-1] = name, with_tie_rule(last, ties)
        if widens and isinstance(final_step(estimator), _TieRuleMixin):
            widening = FunctionTransformer(_as_float64, feature_names_out="one-to-one")
            estimator.steps.insert(0, ("as_float64", widening))
    elif type(estimator) is KNeighborsClassifier:
        return TieRuleKNeighborsClassifier(**estimator.get_params(deep=False), ties=ties)
    elif type(estimator) is KNeighborsRegressor:
        return TieRuleKNeighborsRegressor(**estimator.get_params(deep=False), ties=ties)
    return estimator


def has_float32(table: Any) -> bool:
    kinds = table.dtypes if isinstance(table, pd.DataFrame) else [getattr(table, "dtype", None)]
    return any(kind == np.float32 for kind in kinds)


def _as_float64(table: Any) -> Any:
    if isinstance(table, pd.DataFrame):
        return table.astype(dict.fromkeys(table.select_dtypes(np.float32), np.float64))
    return table.astype(np.float64) if has_float32(table) else table

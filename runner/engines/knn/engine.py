"""The kNN engine's entrance: candidates in, predictions out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from runner.data.dataset import Dataset
from runner.engines.knn import kernels
from runner.engines.knn.candidates import by_distance, can_search, imitated
from runner.engines.knn.leave_p_out import expected_loss
from runner.engines.knn.neighbours import Alike, Searched, find_neighbours
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.ranking import NeighbourRequest, Neighbours
from runner.engines.knn.spaces import Distance, Features, make_features
from runner.engines.knn.threads import Threads
from runner.engines.knn.ties import TiedLists
from runner.engines.knn.votes import Counted, Voting
from runner.engines.predictions import ClassScores, Predictions
from runner.engines.problem import Problem
from runner.learners.neighbours import tie_order
from runner.messages import Notice
from runner.parallel.workers import Workers

NAME = "knn"
METHOD = "one neighbour search for all splits"
SHARES_FOLDS = True
AGREES_WITH_ESTIMATOR = True  # under `ties="estimator"`, wherever it is not `doubtful`

_MANY_TIES = 0.3  # of the predictions, for a notice
_TIE_RULES = {
    "share": "Such neighbours share the vote",
    "random": "A seeded draw decides between them",
    "first": "The order of the rows decides between them",
}

# NumPy's nanoseconds for each neighbour that it ranks, and for each of its columns, as timed on
# Gaussian tables of 2,000 to 20,000 rows.
_NUMPY_NEIGHBOUR_NS, _NUMPY_COLUMN_NS = 200, 8


@dataclass(frozen=True, eq=False)
class _Found:
    """The digests of all blocks, in the order of the pairs."""

    arrays: dict[str, np.ndarray]
    tied: TiedLists | None
    sources: np.ndarray  # the pair that was searched for in place of each
    searches: int

    def tied_among(self, pairs: slice) -> TiedLists | None:
        """With a list for each of these pairs that has one, and the pairs numbered from 0."""
        if self.tied is None:
            return None
        lists = np.full(len(self.sources), -1)
        lists[self.tied.pairs] = np.arange(len(self.tied.pairs))
        lists = lists[self.sources[pairs]]
        return replace(self.tied.take(lists[lists >= 0]), pairs=np.flatnonzero(lists >= 0))


def supports(problem: Problem) -> bool:
    return can_search(problem.learner, problem.dataset)


def predict(problem: Problem, workers: Workers) -> Predictions:
    predictions = _predict(problem, workers)
    if problem.plan.leave_p is None:
        return predictions
    loss = expected_loss(problem, partial(nearest_rows, problem, workers=workers))
    engine = f"{predictions.engine}, then the closed form"
    return replace(predictions, expected_loss=loss, engine=engine)


def _predict(problem: Problem, workers: Workers) -> Predictions:
    """Every candidate's predictions, from one set of neighbours for each distance in the grid."""
    dataset, plan, ties = problem.dataset, problem.plan, problem.learner.ties
    pairs, features, ranks = Pairs.of(plan), _features(problem), _ranks(problem)
    classes = 0 if dataset.classes is None else len(dataset.classes)
    y = dataset.y[plan.train].astype(np.min_scalar_type(classes - 1) if classes else np.float64)

    results: list[tuple[Voting, _Found]] = []
    for distance, candidates in by_distance(problem.learner).items():
        k = max(candidate.k for candidate in candidates)
        voting = Voting(candidates, distance, y, classes, ties, _compiles(dataset, pairs, k))
        request = NeighbourRequest(pairs, k, ranks, voting.compiled, voting.count)
        found = _assemble(find_neighbours(request, features, distance, Threads(workers)), pairs)
        results.append((voting, _settled(voting, found, problem.class_scores)))
    values = _in_grid_order(results, "values")
    doubtful = _in_grid_order(results, "doubtful") if ties == "estimator" else None
    method = _method(max(found.searches for _, found in results), len(plan.splits))

    def predictions(part: slice) -> Predictions:
        scores = partial(_class_scores, results, part) if classes else None
        unsure = None if doubtful is None else doubtful[part]
        return Predictions(values[part], method, scores, doubtful=unsure)

    held_out, main = plan.splits.offsets[[-1, len(plan.main)]]
    return replace(
        predictions(slice(held_out)),
        training=predictions(slice(held_out, None)) if plan.training_sample else None,
        notices=_tie_notices(results[0][1].arrays["tied"][:main].mean(), ties),
    )


def nearest_rows(problem: Problem, distance: Distance, k: int, workers: Workers) -> np.ndarray:
    """(pairs, k): each held-out pair's nearest training rows, in order."""
    pairs = Pairs.of(replace(problem.plan, scores_training=False))
    compiled, threads = _compiles(problem.dataset, pairs, k), Threads(workers).within("rows")
    request = NeighbourRequest(pairs, k, _ranks(problem), compiled, _only_rows)
    found = _assemble(find_neighbours(request, _features(problem), distance, threads), pairs)
    return found.arrays["rows"][found.sources]


def _features(problem: Problem) -> Features:
    dataset, learner, rows = problem.dataset, problem.learner, problem.plan.rows(problem.dataset)
    return make_features(dataset, rows, learner.preprocessing, imitated(problem))


def _ranks(problem: Problem) -> np.ndarray | None:
    if problem.learner.ties in ("share", "estimator"):
        return None
    rows = problem.plan.rows(problem.dataset)
    return np.argsort(tie_order(problem.learner, problem.dataset, rows))


def _compiles(dataset: Dataset, pairs: Pairs, k: int) -> bool:
    columns = dataset.numbers.shape[1] + (dataset.categories.max(axis=0) + 1).sum()
    neighbours = 0 if dataset.has_text else len(pairs) * (k + 16)
    nanoseconds = neighbours * (_NUMPY_NEIGHBOUR_NS + _NUMPY_COLUMN_NS * columns)
    return kernels.worth_compiling(nanoseconds * 1e-9)


def _only_rows(found: Neighbours) -> Counted:
    return Counted(found.pairs, {"rows": found.rows}, None)


def _assemble(digests: Iterable[Any], pairs: Pairs) -> _Found:
    arrays: dict[str, np.ndarray] = {}
    tied, sources, searches = [], np.arange(len(pairs)), 0
    for digest in digests:
        if isinstance(digest, Searched):
            searches += digest.times
        elif isinstance(digest, Alike):
            sources[digest.pairs] = digest.sources
        else:
            for name, block in digest.arrays.items():
                if name not in arrays:
                    arrays[name] = np.empty((len(pairs), *block.shape[1:]), block.dtype)
                arrays[name][digest.pairs] = block
            tied += [digest.tied] if digest.tied and len(digest.tied.pairs) else []
    return _Found(arrays, TiedLists.join(tied) if tied else None, sources, searches)


def _settled(voting: Voting, found: _Found, class_scores: bool) -> _Found:
    """With ties shared or marked as doubtful, and the pairs that were left out filled in."""
    arrays, values = found.arrays, found.arrays["values"]
    if voting.ties == "estimator":
        arrays["doubtful"] = np.zeros(values.shape, bool)
    for lists in found.tied.batches() if found.tied else ():
        if voting.ties == "share":
            values[lists.pairs] = voting.share(lists, values[lists.pairs])
        else:
            unsure = voting.doubtful(lists, values[lists.pairs], class_scores)
            arrays["doubtful"][lists.pairs] = unsure
    copies = np.flatnonzero(found.sources != np.arange(len(values)))
    for array in arrays.values():
        array[copies] = array[found.sources[copies]]
    return found if voting.ties == "share" else replace(found, tied=None)


def _in_grid_order(results: list[tuple[Voting, _Found]], name: str) -> np.ndarray:
    tables = [found.arrays.pop(name) for _, found in results]
    if len(tables) == 1:
        return tables[0]
    numbers = [candidate.number for voting, _ in results for candidate in voting.candidates]
    return np.hstack(tables).take(np.argsort(numbers), axis=1)


def _class_scores(
    results: list[tuple[Voting, _Found]], pairs: slice, wanted: Iterable[int]
) -> Iterator[tuple[int, ClassScores]]:
    wanted = set(wanted)
    for voting, found in results:
        arrays = {name: array[pairs] for name, array in found.arrays.items()}
        yield from voting.class_scores(arrays, found.tied_among(pairs), wanted)


def _method(searches: int, splits: int) -> str:
    if splits > 1 and searches == 1:
        return METHOD
    if searches == splits:
        return "one neighbour search per split"
    return f"{searches:,} neighbour searches for {splits:,} splits"


def _tie_notices(share: float, ties: str) -> tuple[Notice, ...]:
    if share < _MANY_TIES or ties not in _TIE_RULES:
        return ()
    message = (
        f"For {share:.0%} of the predictions, the K-th neighbour is exactly as far as the next. "
        f"{_TIE_RULES[ties]}, so other software may give slightly other scores."
    )
    return (Notice("tied_neighbours", message),)

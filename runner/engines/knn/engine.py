"""The kNN engine's entrance: candidates in, predictions out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from runner.engines.knn.assembly import assemble, class_scores, in_grid_order, settle_ties
from runner.engines.knn.candidates import beats_refitting, by_distance, can_search, should_compile
from runner.engines.knn.features import make_features
from runner.engines.knn.leave_p_out import expected_loss
from runner.engines.knn.neighbours import find_neighbours
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.ranking import NeighbourRequest, Neighbours
from runner.engines.knn.spaces import Distance
from runner.engines.knn.threads import Threads
from runner.engines.knn.votes import Counted, Voting
from runner.engines.predictions import Predictions
from runner.engines.problem import ForTargets, Problem
from runner.learners.neighbours import tie_order
from runner.messages import Notice
from runner.parallel.workers import Workers

NAME = "knn"
METHOD = "one neighbour search for all splits"
SHARES_FOLDS = True
AGREES_WITH_ESTIMATOR = True  # under `ties="estimator"`, wherever it is not `doubtful`

_MOST_KEPT = 50_000_000  # neighbours, for further targets: 650 MB
_MANY_TIES = 0.3  # of the predictions, for a notice
_TIE_RULES = {
    "share": "Such neighbours share the vote",
    "random": "A seeded draw decides between them",
    "first": "The order of the rows decides between them",
}


def supports(problem: Problem) -> bool:
    return can_search(problem.learner, problem.dataset) and beats_refitting(problem)


def predict(problem: Problem, workers: Workers) -> Predictions:
    """Every candidate's predictions, from one set of neighbours for each distance in the grid."""
    pairs, features, ranks = Pairs.of(problem.plan), make_features(problem), _ranks(problem)
    votings, counted = _votings(problem, pairs), []
    for voting in votings:
        request = NeighbourRequest(pairs, voting.k, ranks, voting.compiled, voting.count)
        counted.append(find_neighbours(request, features, voting.distance, Threads(workers)))
    predictions = _predictions(problem, pairs, votings, counted)
    if problem.plan.leave_p is None:
        return predictions
    loss = expected_loss(problem, partial(nearest_rows, problem, workers=workers))
    engine = f"{predictions.engine}, then the closed form"
    return replace(predictions, expected_loss=loss, engine=engine)


def for_targets(problem: Problem, workers: Workers) -> ForTargets | None:
    """Search once, for a function that predicts each of (targets, training rows) in turn."""
    pairs = Pairs.of(problem.plan)
    votings = [replace(each, compiled=True) for each in _votings(problem, pairs)]
    if len(pairs) * sum(each.k for each in votings) > _MOST_KEPT:
        return None
    features, ranks, kept = make_features(problem), _ranks(problem), []
    for voting in votings:
        request = NeighbourRequest(pairs, voting.k, ranks, True, Neighbours._make)
        kept.append(list(find_neighbours(request, features, voting.distance, Threads(workers))))

    def vote_again(targets: np.ndarray) -> Iterator[Predictions]:
        for y in targets:
            own = [replace(each, y=y.astype(each.y.dtype)) for each in votings]
            counted = [
                [voting.count(part) if isinstance(part, Neighbours) else part for part in parts]
                for voting, parts in zip(own, kept, strict=True)
            ]
            yield _predictions(problem, pairs, own, counted)

    return vote_again


def _votings(problem: Problem, pairs: Pairs) -> list[Voting]:
    dataset, learner = problem.dataset, problem.learner
    classes = 0 if dataset.classes is None else len(dataset.classes)
    y = dataset.y[problem.plan.train].astype(np.min_scalar_type(classes - 1) if classes else float)
    groups = by_distance(learner).items()
    ks = {distance: max(each.k for each in own) for distance, own in groups}
    compiled = should_compile(dataset, pairs, ks)
    return [Voting(own, distance, y, classes, learner.ties, compiled) for distance, own in groups]


def _predictions(
    problem: Problem, pairs: Pairs, votings: list[Voting], counted: Iterable[Iterable[Any]]
) -> Predictions:
    plan, ties = problem.plan, problem.learner.ties
    results = [
        (voting, settle_ties(voting, assemble(digests, pairs), problem.class_scores))
        for voting, digests in zip(votings, counted, strict=True)
    ]
    values = in_grid_order(results, "values")
    doubtful = in_grid_order(results, "doubtful") if ties == "estimator" else None
    method = _method(max(found.searches for _, found in results), len(plan.splits))

    def predictions(part: slice) -> Predictions:
        scores = partial(class_scores, results, part) if votings[0].classes else None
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
    compiled = should_compile(problem.dataset, pairs, {distance: k})
    threads = Threads(workers).within("rows")
    request = NeighbourRequest(pairs, k, _ranks(problem), compiled, _only_rows)
    found = assemble(find_neighbours(request, make_features(problem), distance, threads), pairs)
    return found.arrays["rows"][found.sources]


def _ranks(problem: Problem) -> np.ndarray | None:
    if problem.learner.ties in ("share", "estimator"):
        return None
    rows = problem.plan.rows(problem.dataset)
    return np.argsort(tie_order(problem.learner, problem.dataset, rows))


def _only_rows(found: Neighbours) -> Counted:
    return Counted(found.pairs, {"rows": found.rows}, None)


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

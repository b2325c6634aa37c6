"""The kNN engine's entrance: candidates in, predictions out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from runner.data.dataset import Dataset
from runner.engines.knn import kernels
from runner.engines.knn.candidates import Candidate, by_distance, can_search
from runner.engines.knn.layout import Layout, lay_out
from runner.engines.knn.leave_p_out import expected_loss
from runner.engines.knn.neighbours import Searched, find_neighbours
from runner.engines.knn.ranking import Neighbours, Request
from runner.engines.knn.spaces import Distance, Table, make_table
from runner.engines.knn.threads import Threads
from runner.engines.knn.votes import distance_weights, running_predictions, running_scores
from runner.engines.predictions import ClassScores, Predictions
from runner.engines.problem import Problem
from runner.learners.neighbours import tie_order
from runner.messages import Notice
from runner.parallel.workers import Workers

NAME = "knn"

_SAMPLE = 2000  # pairs whose neighbours are kept, for the count of ties
_MANY_TIES = 0.3


@dataclass(frozen=True, eq=False)
class _Voting:
    """The candidates that share a distance, and so their neighbours."""

    candidates: list[Candidate]
    distance: Distance
    y: np.ndarray  # in rank order
    classes: int  # 0 for regression
    compiled: bool

    @property
    def k(self) -> int:
        return max(candidate.k for candidate in self.candidates)

    def predict(self, rows: np.ndarray, powers: np.ndarray) -> dict[str, np.ndarray]:
        """The candidates' `values`; for classes also the votes, from which scores are made."""
        targets = self.y.take(rows[:, : self.k])
        ks, weighted = (np.array(column) for column in list(zip(*self.candidates, strict=True))[1:])
        kept = {"labels": targets} if self.classes else {}
        tables = []
        for weighs in np.unique(weighted):
            weights = None
            if weighs:
                weights = distance_weights(self.distance.from_power(powers[:, : self.k]))
                kept |= {"weights": weights} if self.classes else {}
            tables.append(running_predictions(targets, weights, self.classes, self.compiled))
        columns = ks - 1 + self.k * weighted * (len(tables) - 1)
        return {"values": np.hstack(tables).take(columns, axis=1), **kept}


class _Answer(NamedTuple):
    pairs: np.ndarray
    arrays: dict[str, np.ndarray]
    sample: Neighbours


def supports(problem: Problem) -> bool:
    return can_search(problem.learner)


def predict(problem: Problem, workers: Workers) -> Predictions:
    predictions = _predict(problem, workers)
    if problem.plan.leave_p is None:
        return predictions
    loss = expected_loss(problem, partial(nearest_rows, problem, workers=workers))
    engine = f"{predictions.engine}, then the closed form"
    return replace(predictions, expected_loss=loss, engine=engine)


def _predict(problem: Problem, workers: Workers) -> Predictions:
    """Every candidate's predictions, from one set of neighbours for each distance in the grid."""
    dataset, plan = problem.dataset, problem.plan
    layout, table, order = _arrange(problem)
    rows = plan.train[order]
    classes = 0 if dataset.classes is None else len(dataset.classes)
    y = dataset.y[rows].astype(np.min_scalar_type(classes - 1) if classes else np.float64)
    main_pairs = plan.splits.offsets[len(plan.main)]
    sampled = np.zeros(len(layout.pair_rows), bool)
    sampled[: main_pairs : main_pairs // _SAMPLE + 1] = True

    votings, found, samples, searches = [], [], [], 0
    for distance, candidates in by_distance(problem.learner).items():
        k = max(candidate.k for candidate in candidates)
        voting = _Voting(candidates, distance, y, classes, _compiles(dataset, layout, k))
        request = Request(layout, k, voting.compiled, partial(_digest, voting, sampled))
        answers = find_neighbours(request, table, distance, Threads(workers))
        arrays, sample, count = _assemble(answers, len(sampled))
        votings.append(voting)
        found.append(arrays)
        samples.append(sample)
        searches = max(searches, count)

    values = _in_grid_order(votings, [arrays.pop("values") for arrays in found])

    def predictions(pairs: slice) -> Predictions:
        votes = [{name: array[pairs] for name, array in arrays.items()} for arrays in found]
        scores = partial(_class_scores, votings, votes) if classes else None
        return Predictions(values[pairs], _road(searches, len(plan.splits)), scores)

    held_out = plan.splits.offsets[-1]
    return replace(
        predictions(slice(held_out)),
        training=predictions(slice(held_out, None)) if plan.training_sample else None,
        notices=_tie_notices(votings[0], samples[0], problem.learner.ties),
    )


def nearest_rows(problem: Problem, distance: Distance, k: int, workers: Workers) -> np.ndarray:
    """(pairs, k): each pair's nearest training rows, in order."""
    problem = replace(problem, plan=replace(problem.plan, scores_training=False))
    layout, table, order = _arrange(problem)
    request = Request(layout, k, _compiles(problem.dataset, layout, k), _only_rows)
    answers = find_neighbours(request, table, distance, Threads(workers).within("rows"))
    return order[_assemble(answers, len(layout.pair_rows))[0]["rows"]]


def _arrange(problem: Problem) -> tuple[Layout, Table, np.ndarray]:
    dataset, learner, rows = problem.dataset, problem.learner, problem.plan.rows(problem.dataset)
    order = tie_order(learner, dataset, rows)
    table = make_table(dataset, rows.take(order), learner.preprocessing)
    return lay_out(problem.plan, order), table, order


def _compiles(dataset: Dataset, layout: Layout, k: int) -> bool:
    columns = dataset.numbers.shape[1] + (dataset.categories.max(axis=0) + 1).sum()
    cells = 0 if dataset.has_text else len(layout.pair_rows) * (k + 16)
    return kernels.worth_compiling(cells * (200 + 8 * columns) * 1e-9)  # as measured


def _digest(voting: _Voting, sampled: np.ndarray, found: Neighbours) -> _Answer:
    chosen = np.flatnonzero(sampled[found.pairs])
    sample = Neighbours(*(part[chosen] for part in found))
    return _Answer(found.pairs, voting.predict(found.rows, found.powers), sample)


def _only_rows(found: Neighbours) -> _Answer:
    return _Answer(found.pairs, {"rows": found.rows[:, :-1]}, Neighbours(*(a[:0] for a in found)))


def _assemble(answers: Iterable[Any], pairs: int) -> tuple[dict[str, np.ndarray], Neighbours, int]:
    """The blocks' arrays and samples in the order of the pairs, and the number of searches."""
    arrays: dict[str, np.ndarray] = {}
    samples, searches = [], 0
    for answer in answers:
        if isinstance(answer, Searched):
            searches += answer.times
            continue
        for name, block in answer.arrays.items():
            if name not in arrays:
                arrays[name] = np.empty((pairs, block.shape[1]), block.dtype)
            arrays[name][answer.pairs] = block
        samples.append(answer.sample)
    sample = [np.concatenate(parts) for parts in zip(*samples, strict=True)]
    order = np.argsort(sample[0])
    return arrays, Neighbours(*(part[order] for part in sample)), searches


def _in_grid_order(votings: list[_Voting], tables: list[np.ndarray]) -> np.ndarray:
    if len(tables) == 1:
        return tables[0]
    numbers = [candidate.number for voting in votings for candidate in voting.candidates]
    return np.hstack(tables).take(np.argsort(numbers), axis=1)


def _class_scores(
    votings: list[_Voting], found: list[dict[str, np.ndarray]], wanted: Iterable[int]
) -> Iterator[tuple[int, ClassScores]]:
    wanted = set(wanted)
    for voting, arrays in zip(votings, found, strict=True):
        for weighted in (False, True):
            chosen = [c for c in voting.candidates if c.weighted == weighted and c.number in wanted]
            chosen.sort(key=lambda candidate: candidate.k)
            if chosen:
                weights = arrays["weights"] if weighted else None
                ks = [candidate.k for candidate in chosen]
                scores = running_scores(arrays["labels"], weights, voting.classes, ks)
                yield from zip((candidate.number for candidate in chosen), scores, strict=True)


def _road(searches: int, splits: int) -> str:
    if splits > 1 and searches == 1:
        return "one neighbour search for all splits"
    if searches == splits:
        return "one neighbour search per split"
    return f"{searches:,} neighbour searches for {splits:,} splits"


def _tie_notices(voting: _Voting, sample: Neighbours, ties: str) -> tuple[Notice, ...]:
    ks = np.array([candidate.k for candidate in voting.candidates])
    share = np.mean(sample.powers[:, ks - 1] == sample.powers[:, ks])
    if share < _MANY_TIES:
        return ()
    rule = "A seeded draw" if ties == "random" else "The order of the rows"
    message = (
        f"For {share:.0%} of the predictions, the K-th neighbour is exactly as far as the next. "
        f"{rule} decides between them, so other software may give slightly other scores."
    )
    return (Notice("tied_neighbours", message),)

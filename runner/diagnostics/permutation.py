"""A permutation test of the whole search: every permutation chooses a winner of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from runner.design import Design
from runner.diagnostics.exchange import Exchange, Scheme
from runner.diagnostics.search import decided, search_on, winner, with_splits
from runner.engines.dispatch import Assignment
from runner.engines.predictions import Predictions, join
from runner.engines.problem import ForTargets
from runner.inference.selection import merits
from runner.messages import InputError
from runner.metrics.held_out import HeldOut
from runner.metrics.measure import join_equals
from runner.metrics.metric import most_clusters
from runner.parallel.workers import Workers

# Where no engine refits, a task is this many permutations, or as many as make so many predictions.
_BATCH, _BATCH_PREDICTIONS = 50, 2**24


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """`p` is the share of all labellings, the true one included, that score `score` or better."""

    p: float
    score: float  # the winner's, on the true labels
    permuted: np.ndarray  # each permutation's winner's
    scheme: Scheme


@dataclass(frozen=True, eq=False)
class _Shared:
    search: Design
    held: HeldOut
    exchange: Exchange
    predictors: list[ForTargets]  # for each of the search's assignments


def check_permutations(design: Design) -> None:
    if design.plan.forward:
        raise InputError(
            "permutations does not go with rows in time order: neighbours in time are alike, so "
            "shuffled labels would make any series look predictable. Leave it out, and read the "
            "comparison with the baseline."
        )
    if not exchange_for(design).moves_labels:
        cells = "fold" if design.dataset.groups is None else "group"
        raise InputError(
            f"permutations has no labels to exchange: each {cells} has one label, and {cells}s "
            "with different labels differ too much in size to change places. Leave it out, or "
            f"use {cells}s of like size."
        )


def exchange_for(design: Design) -> Exchange:
    plan, random = design.plan, np.random.default_rng([design.seed, 3])
    return Exchange.of(plan.rows(design.dataset), plan.splits.only(plan.main), random)


def permutation_test(design: Design, count: int, workers: Workers) -> PermutationTest:
    """On the training rows alone."""
    exchange, metric = exchange_for(design), design.metrics[0]
    plan = replace(with_splits(design.plan, exchange.splits), scores_training=False)
    search = search_on(design, plan)
    clusters = 1 if design.select == "best" else most_clusters([metric])
    held = search.held_out(plan.main, clusters)
    reusing = [_reusing(part, workers) for part in search.assignments]
    predictors = [
        own or partial(_one_by_one, part)
        for own, part in zip(reusing, search.assignments, strict=True)
    ]
    size = _BATCH_PREDICTIONS // (len(held.y) * len(design.grid)) if all(reusing) else 1
    size, numbers = min(max(size, 1), _BATCH), range(count + 1)
    tasks = [numbers[start : start + size] for start in numbers[::size]]
    shared, sizes = _Shared(search, held, exchange, predictors), list(map(len, tasks))
    found = workers.map(_winning_scores, shared, tasks, name="permuting", keys=tasks, fits=sizes)
    scores = join_equals(np.concatenate(list(found)))
    merit = merits(metric.sign, scores)
    return PermutationTest(np.mean(merit >= merit[0]), scores[0], scores[1:], exchange.scheme)


def _reusing(part: Assignment, workers: Workers) -> ForTargets | None:
    if not hasattr(part.engine, "for_targets"):
        return None
    with workers.scope(f"{part.engine.NAME}{part.candidates[0]}"):
        return part.engine.for_targets(part.problem, workers)


def _one_by_one(part: Assignment, targets: np.ndarray) -> Iterator[Predictions]:
    problem = part.problem
    for y in targets:
        dataset = problem.dataset.relabelled(problem.plan.train, y)
        yield part.engine.predict(replace(problem, dataset=dataset), Workers(1))


def _winning_scores(shared: _Shared, numbers: range) -> list[float]:
    """Number 0 is the true labelling, which so takes the very same path as the others."""
    search, held, exchange = shared.search, shared.held, shared.exchange
    randoms = (np.random.default_rng([search.seed, 4, number]) for number in numbers)
    targets = np.array([exchange.draw(random) for random in randoms])
    if numbers[0] == 0:
        targets[0] = exchange.y
    candidates, found = [part.candidates for part in search.assignments], []
    for y, *parts in zip(targets, *(each(targets) for each in shared.predictors), strict=True):
        dataset = search.dataset.relabelled(search.plan.train, y)
        predictions = decided(replace(search, dataset=dataset), join(parts, candidates))
        truth = replace(held, y=dataset.y[held.rows].astype(held.y.dtype))
        best, scores = winner(search, truth, predictions)
        found.append(float(scores.mean[best]))
    return found

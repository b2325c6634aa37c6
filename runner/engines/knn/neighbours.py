"""The exact neighbours of every pair: one search where that pays, and more for what is unproven."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from runner.engines.cores import library_threads
from runner.engines.knn.layout import Layout, gather
from runner.engines.knn.ranking import Request, attempt
from runner.engines.knn.search import Search, make_search
from runner.engines.knn.spaces import Distance, Space, Table
from runner.engines.knn.sparse import sparse_neighbours
from runner.engines.knn.threads import Threads
from runner.engines.knn.twins import find_crowds, leading_pairs, needed_rows

_MOST_NEARBY = 80_000_000  # rows found and held at once
_TRIAL_ROWS = 128


class Searched:
    """Yielded among the answers, once for each set of weights that is searched under."""


def find_neighbours(
    request: Request, table: Table, distance: Distance, threads: Threads
) -> Iterator[Any]:
    """Digested neighbours, a block of pairs at a time, until every pair has had its turn."""
    families = table.families(request.layout, distance)
    threads = threads.within(distance.p, distance.cosine)
    # After a small product between tasks, BLAS's own threads would spin on the tasks' cores.
    with library_threads(1, "blas"):
        yield from _spread(_solve_family, (request, table, distance), families, threads)


def _solve_family(
    shared: tuple[Request, Table, Distance], family: np.ndarray, threads: Threads
) -> Iterator[Any]:
    request, table, distance = shared
    space = table.space(request.layout, family, distance)
    if issparse(space.points):
        yield Searched
        yield from sparse_neighbours(request, space, distance)
        return
    crowds, pairs = find_crowds(space.points, request.k + 1), request.layout.pairs_of(family)[0]
    pairs, digest = leading_pairs(crowds, request.layout, pairs, request.digest)
    yield from _solve((replace(request, digest=digest), space, crowds), pairs, threads)


def _solve(
    task: tuple[Request, Space, np.ndarray], pairs: np.ndarray, threads: Threads
) -> Iterator[Any]:
    request, space, crowds = task
    layout = request.layout
    space = space.only(np.flatnonzero(np.bincount(layout.splits.pair_splits[pairs])))
    shared, rounds = len(space.splits) > 1, layout.rounds_of(space.splits)
    trained = needed_rows(crowds, rounds, layout.trained(space.splits), request.k + 1)
    # Under the smallest weights, a distance is a lower bound on that of every split.
    factors = space.weights.min(axis=0) ** (1 / space.p)

    def prepare(pairs: np.ndarray, width: int) -> Search:
        queries = layout.pair_rows[pairs]
        return make_search(
            space.points, factors, space.p, trained, queries, width, request.compiled
        )

    width = _first_width(layout, space.splits, request.k)
    search = prepare(pairs, width)
    width, pays = _trial(request, space, search, pairs, width) if shared else (width, True)
    alone = [] if pays else [pairs]
    if pays:
        yield Searched

    widenings = 0
    while pays:
        pairs = yield from _pass(request, space, search, pairs, width, threads)
        if shared:
            hopeless = _better_alone(layout, pairs) | (widenings == 2)
            alone.append(pairs[hopeless])
            pairs = pairs[~hopeless]
        if not len(pairs):
            break
        width, widenings = min(4 * width, max(len(trained), width)), widenings + 1
        if not search.method.resolves(layout.pair_rows[pairs], width):
            search = prepare(pairs, width)

    del search
    pairs = np.concatenate([pairs[:0], *alone])
    by_split = [pairs[places] for places in gather(layout.splits.pair_splits[pairs])]
    yield from _spread(_solve, task, by_split, threads.within(pairs))


def _pass(
    request: Request, space: Space, search: Search, pairs: np.ndarray, width: int, threads: Threads
) -> Generator[Any, None, np.ndarray]:
    """Yield the answers that a search of this width proves; return the other pairs."""
    rows = request.layout.pair_rows[pairs]
    batches = -(-min(len(pairs), len(space.points)) * width // _MOST_NEARBY)
    unproven = []
    for batch in [pairs] if batches == 1 else [pairs[at] for at in gather(rows % batches)]:
        for answer, rest in attempt(request, space, search, batch, width, threads):
            unproven.append(rest)
            yield answer
    return np.concatenate(unproven)


def _first_width(layout: Layout, splits: np.ndarray, k: int) -> int:
    """Enough nearby rows that nearly every pair has K left after its split has taken its share."""
    if len(splits) == 1:
        return k + 2 + k // 32
    kept = layout.splits.train_sizes[splits].min() / layout.folds.shape[1]
    return 8 * int(np.ceil(((k + 3 * np.sqrt(k * (1 - kept))) / kept * 1.02 + 3) / 8))


def _trial(
    request: Request, space: Space, search: Search, pairs: np.ndarray, width: int
) -> tuple[int, bool]:
    """On a few rows: the width to search with, and whether one search beats one for each split.

    Scales that differ widely between folds, and groups that keep a row's neighbours from it,
    both leave the shared search with little to prove.
    """
    rows = request.layout.pair_rows[pairs]
    if len(space.points) < 16 * _TRIAL_ROWS:
        return width, True
    stride = int(np.count_nonzero(np.bincount(rows))) // _TRIAL_ROWS + 1
    sample = pairs[rows % stride == rows[0] % stride]
    counting = replace(request, digest=len)

    def unproven(width: int) -> float:
        blocks = attempt(counting, space, search, sample, width, Threads())
        return sum(len(rest) for _, rest in blocks) / len(sample)

    share = unproven(width)
    for wider in (2 * width, 4 * width):
        if share > 0.15 and (less := unproven(wider)) < share - 0.1:
            width, share = wider, less
    many_splits = len(pairs) < 64 * len(space.splits)
    return width, many_splits or (1 - share) * len(pairs) > 0.6 * len(space.points)


def _better_alone(layout: Layout, unproven: np.ndarray) -> np.ndarray:
    """Pairs whose split has so many unproven that a search under its own weights pays."""
    splits = layout.splits.pair_splits[unproven]
    counts = np.bincount(splits)[splits]
    return counts > np.maximum(64, np.diff(layout.splits.offsets)[splits] / 4)


def _spread(
    solve: Callable[[Any, np.ndarray, Threads], Iterator[Any]],
    shared: Any,
    parts: Sequence[np.ndarray],
    threads: Threads,
) -> Iterator[Any]:
    """Many parts go to a core each; a few take turns on all cores."""
    if len(parts) < 4 * threads.cores:
        for number, part in enumerate(parts):
            yield from solve(shared, part, threads.within(number))
    else:
        for answers in threads.map(_solve_whole, (solve, shared), parts, "folds"):
            yield from answers


def _solve_whole(shared: tuple[Callable[..., Iterator[Any]], Any], part: np.ndarray) -> list[Any]:
    solve, inner = shared
    return list(solve(inner, part, Threads()))

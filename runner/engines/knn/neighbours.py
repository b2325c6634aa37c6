"""The exact neighbours of every pair: one search for many splits, and more for what is unproven."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from runner.engines.knn.duplicates import Duplicates
from runner.engines.knn.features import Features
from runner.engines.knn.indexing import gather
from runner.engines.knn.methods import make_search
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.ranking import NeighbourRequest, Ranker
from runner.engines.knn.search import Coordinates, Search
from runner.engines.knn.spaces import Distance
from runner.engines.knn.text import TextFeatures
from runner.engines.knn.threads import Threads

_MOST_NEARBY = 80_000_000  # rows found and held at once: 320 MB
_PARTS_PER_CORE = 3  # or more, of like size, keep all cores busy to the end
_TRIAL_ROWS = 128  # estimate the unproven share within a few points

# These were set by timing both choices on the shapes of benchmarks/knn.py.
_UNPROVEN_SHARE = 0.1  # beyond this, a wider search for all is faster than a second for some
_SHARED_SEARCH_COST = 0.6  # of searching all rows for each query, as symmetry saves nearly half
_LISTED_COLUMN_COST, _LISTED_ROW_COST = 60, 9200  # of a row in a list, in columns of a distance
_DISTANCE_COST = 20  # of a distance in a search, beyond its columns
_SETUP_QUERIES = 640  # preparing a split's own search takes as long as searching for so many rows
_SETUP_RANKINGS = 3  # or as ranking all rows for so many
_USUAL_WIDTH = 4  # times that of a split's own lists, up to which these costs allow for ranking
_SIZE_BAND = 1.5  # training sets that differ by a larger factor are searched apart


class Searched(NamedTuple):
    """Yielded among the digests: searches that served whole splits, not just a few rows again."""

    times: int


class Alike(NamedTuple):
    """Yielded among the digests: pairs that take the neighbours of others, their `sources`."""

    pairs: np.ndarray
    sources: np.ndarray


def find_neighbours(
    request: NeighbourRequest, features: Features, distance: Distance, threads: Threads
) -> Iterator[Any]:
    """Digested neighbours, a block of pairs at a time, until every pair has had its turn."""
    sizes = request.pairs.splits.train_sizes
    bands = (np.log(sizes.max() / sizes) / np.log(_SIZE_BAND)).astype(int)
    kinds = features.split_kinds(request.pairs, distance) * (bands.max() + 1) + bands
    groups = [request.pairs.owned_by(splits) for splits in gather(kinds)]
    threads = threads.within(distance.p, distance.cosine)
    return _spread(_solve_group, (request, features, distance), groups, threads)


def _solve_group(
    shared: tuple[Any, ...], pairs: np.ndarray, threads: Threads, counted: bool = False
) -> Iterator[Any]:
    """For pairs whose splits can be searched together, or the rest of a split already `counted`."""
    request, features, distance = shared
    if isinstance(features, TextFeatures):
        yield Searched(1)
        yield from features.neighbours(request, pairs, distance, threads)
        return
    splits = np.flatnonzero(np.bincount(request.pairs.owners[pairs]))
    space, trained = features.space(request.pairs, splits, distance), request.pairs.trained(splits)
    duplicates = Duplicates.among(space, trained, request.k + 1)
    sources = duplicates.representatives(space.pairs, pairs)
    # Copies of a row share one query, even in different splits.
    request = replace(request, pairs=replace(space.pairs, rows=duplicates.firsts[space.pairs.rows]))
    ranker = Ranker(request, space, duplicates)
    yield Alike(pairs[sources != pairs], sources[sources != pairs])
    pairs = pairs[sources == pairs]
    if len(splits) > 1:
        pairs = yield from _solve_together(ranker, pairs, threads)
    elif not counted:
        yield Searched(1)
    by_split = [pairs[places] for places in gather(request.pairs.owners[pairs])]
    if space.own is None:
        yield from _spread(_solve_alone, ranker, by_split, threads.within(pairs))
    else:  # each split has points of its own to search
        again = partial(_solve_group, counted=True)
        yield from _spread(again, shared, by_split, threads.within(pairs))


def _solve_together(
    ranker: Ranker, pairs: np.ndarray, threads: Threads
) -> Generator[Any, None, np.ndarray]:
    """Yield what one search for all splits proves; return the pairs that need their own."""
    every, splits, k = ranker.request.pairs, ranker.space.splits, ranker.request.k
    kept = every.splits.train_sizes[splits].min() / len(every.trained(splits))
    # A split trains on the share `kept` of the rows nearby: at least K, with three deviations
    # to spare, and a few more for the gap between its distances and their lower bounds.
    width = 8 * int(np.ceil(((k + 3 * np.sqrt(k * (1 - kept))) / kept * 1.02 + 3) / 8))
    search = _search_for(ranker, pairs, width)
    wider, proven = _trial(ranker, search, pairs, width, threads)
    more = (wider - min(width, _USUAL_WIDTH * (k + 3))) / len(search.trained)
    if not _sharing_is_faster(ranker, pairs, proven, kept, more):
        yield Searched(len(splits))
        return pairs
    pairs = yield from _pass(ranker, search, pairs, width := wider, threads)
    many = _are_many(every, pairs)
    alone, pairs = pairs[many], pairs[~many]
    yield Searched(1 + len(np.unique(every.owners[alone])))
    for wider in (2 * width, 8 * width, len(search.trained)):
        # Worth it if ranking so many rows for these pairs beats a search for each of their splits.
        ranked = len(np.unique(every.rows[pairs])) * wider / len(search.trained)
        if 0 < ranked <= _SETUP_RANKINGS * len(np.unique(every.owners[pairs])):
            pairs = yield from _pass(ranker, search, pairs, wider, threads)
    return np.concatenate([alone, pairs])


def _solve_alone(ranker: Ranker, pairs: np.ndarray, threads: Threads) -> Iterator[Any]:
    """One split's pairs under its own weights. Only ties and rounding can leave any unproven."""
    every, k = ranker.request.pairs, ranker.request.k
    ranker = replace(ranker, space=ranker.space.only(every.owners[pairs[:1]]))
    width, search = k + 3 + k // 8, None
    while len(pairs):
        if not (search and search.resolves(every.rows[pairs], width)):
            search = _search_for(ranker, pairs, width)
        pairs = yield from _pass(ranker, search, pairs, width, threads)
        width *= 4


def _search_for(ranker: Ranker, pairs: np.ndarray, width: int) -> Search:
    request, space = ranker.request, ranker.space
    rounds, trained = request.pairs.rounds_of(space.splits), request.pairs.trained(space.splits)
    trained = ranker.duplicates.needed_rows(rounds, trained, request.k + 1, request.ranks)
    # Under the smallest weights, a distance is a lower bound on that of every split.
    points = Coordinates.of(space.points, space.weights.min(axis=0) ** (1 / space.p))
    queries = request.pairs.rows[pairs]
    return make_search(points, space.p, trained, queries, width, request.compiled)


def _pass(
    ranker: Ranker, search: Search, pairs: np.ndarray, width: int, threads: Threads
) -> Generator[Any, None, np.ndarray]:
    """Yield the digests that a search of this width proves; return the other pairs."""
    width = min(width, max(len(search.trained), ranker.request.k + 1))
    batches = -(-min(len(pairs), len(ranker.space.points)) * width // _MOST_NEARBY)
    unproven = []
    for places in gather(ranker.request.pairs.rows[pairs] % batches):
        for digest, rest in ranker.attempt(search, pairs[places], width, threads):
            unproven.append(rest)
            yield digest
    return np.concatenate(unproven)


def _trial(
    ranker: Ranker, search: Search, pairs: np.ndarray, width: int, threads: Threads
) -> tuple[int, float]:
    """On a few rows: the width to search with, and the share of the pairs that it proves.

    Scales that differ widely between folds, and groups that keep a row's neighbours from it,
    both leave the shared search with little to prove.
    """
    if len(ranker.space.points) < 16 * _TRIAL_ROWS:
        return width, 1.0
    rows = ranker.request.pairs.rows[pairs]
    queries = np.flatnonzero(np.bincount(rows))
    sample = pairs[np.isin(rows, queries[:: len(queries) // _TRIAL_ROWS + 1], kind="table")]
    counting = replace(ranker, request=replace(ranker.request, digest=len))

    def unproven(width: int) -> float:
        blocks = counting.attempt(search, sample, width, threads.within("trial"))
        return sum(len(rest) for _, rest in blocks) / len(sample)

    share = unproven(width)
    for wider in (width + width // 16 * 8, 2 * width, 4 * width):
        if share > _UNPROVEN_SHARE and (less := unproven(wider)) < share - _UNPROVEN_SHARE / 2:
            width, share = wider, less
    return width, 1 - share


def _sharing_is_faster(ranker: Ranker, pairs: Any, proven: float, kept: float, more: float) -> bool:
    """Costs are in searches for one query. Lists hold the share `more` of rows beyond the usual."""
    columns = ranker.space.points.shape[1]
    row_cost = (_LISTED_ROW_COST + _LISTED_COLUMN_COST * columns) / (_DISTANCE_COST + columns)
    cost = _SHARED_SEARCH_COST * np.count_nonzero(np.bincount(ranker.request.pairs.rows[pairs]))
    setups = _SETUP_QUERIES * len(ranker.space.splits) * max(proven, _UNPROVEN_SHARE)
    return bool((proven * kept - more * row_cost) * len(pairs) + setups > cost)


def _are_many(every: Pairs, unproven: np.ndarray) -> np.ndarray:
    """Pairs whose split has so many unproven that a search under its own weights is faster."""
    splits = every.owners[unproven]
    least = np.maximum(_UNPROVEN_SHARE * _SETUP_QUERIES, np.diff(every.splits.offsets)[splits] / 4)
    return np.bincount(splits)[splits] > least


def _spread(solve: Callable, shared: Any, parts: list[np.ndarray], threads: Threads) -> Iterator:
    """Many small parts go to a core each; the others take turns on all cores."""
    sizes = np.array([len(part) for part in parts])
    small = sizes * _PARTS_PER_CORE * threads.cores <= sizes.sum()
    for number in np.flatnonzero(~small).tolist():
        yield from solve(shared, parts[number], threads.within(number))
    whole, tasks = partial(_on_one_core, solve), list(compress(parts, small))
    yield from chain.from_iterable(threads.map(whole, shared, tasks, "folds", small))


def _on_one_core(solve: Callable, shared: Any, part: np.ndarray) -> list[Any]:
    return list(solve(shared, part, Threads()))

"""The exact neighbours of every pair: one search where that pays, and more for what is unproven."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from runner.engines.knn.layout import Layout, gather
from runner.engines.knn.ranking import Request, attempt
from runner.engines.knn.search import Search, make_search
from runner.engines.knn.spaces import Distance, Space, Table
from runner.engines.knn.sparse import sparse_neighbours
from runner.engines.knn.threads import Threads
from runner.engines.knn.twins import find_crowds, leading_pairs, needed_rows

_MOST_NEARBY = 80_000_000  # rows found and held at once
_TRIAL_ROWS = 128


class Searched(NamedTuple):
    """Yielded among the answers: searches that served whole splits, not just a few rows again."""

    times: int


@dataclass(frozen=True, eq=False)
class _Family:
    """Splits that share their points."""

    request: Request
    space: Space
    crowds: np.ndarray

    def serving(self, pairs: np.ndarray) -> "_Family":
        splits = np.flatnonzero(np.bincount(self.request.layout.pair_splits[pairs]))
        return replace(self, space=self.space.only(splits))

    def search_for(self, pairs: np.ndarray, width: int) -> Search:
        layout, space = self.request.layout, self.space
        rounds, trained = layout.rounds_of(space.splits), layout.trained(space.splits)
        trained = needed_rows(self.crowds, rounds, trained, self.request.k + 1)
        # Under the smallest weights, a distance is a lower bound on that of every split.
        factors = space.weights.min(axis=0) ** (1 / space.p)
        queries, compiled = layout.pair_rows[pairs], self.request.compiled
        return make_search(space.points, factors, space.p, trained, queries, width, compiled)


def find_neighbours(
    request: Request, table: Table, distance: Distance, threads: Threads
) -> Iterator[Any]:
    """Digested neighbours, a block of pairs at a time, until every pair has had its turn."""
    families = table.families(request.layout, distance)
    threads = threads.within(distance.p, distance.cosine)
    return _spread(_solve_family, (request, table, distance), families, threads)


def _solve_family(
    shared: tuple[Request, Table, Distance], splits: np.ndarray, threads: Threads
) -> Iterator[Any]:
    request, table, distance = shared
    space = table.space(request.layout, splits, distance)
    if issparse(space.points):
        yield Searched(1)
        yield from sparse_neighbours(request, space, distance)
        return
    crowds, pairs = find_crowds(space.points, request.k + 1), request.layout.pairs_of(splits)
    pairs, digest = leading_pairs(crowds, request.layout, pairs, request.digest)
    family = _Family(replace(request, digest=digest), space, crowds)
    if len(splits) > 1:
        pairs = yield from _solve_together(family, pairs, threads)
    else:
        yield Searched(1)
    by_split = [pairs[places] for places in gather(request.layout.pair_splits[pairs])]
    yield from _spread(_solve_alone, family, by_split, threads.within(pairs))


def _solve_together(
    family: _Family, pairs: np.ndarray, threads: Threads
) -> Generator[Any, None, np.ndarray]:
    """Yield what one search for all splits proves; return the pairs that need their own."""
    layout = family.request.layout
    width = _first_width(layout, family.space.splits, family.request.k)
    search = family.search_for(pairs, width)
    width, pays = _trial(family, search, pairs, width, threads)
    if not pays:
        yield Searched(len(family.space.splits))
        return pairs
    pairs = yield from _pass(family, search, pairs, width, threads)
    hopeless = _better_alone(layout, pairs)
    alone, pairs = pairs[hopeless], pairs[~hopeless]
    yield Searched(1 + len(np.unique(layout.pair_splits[alone])))
    for wider in (2 * width, 8 * width, len(search.trained)):
        if len(pairs) and _widening_pays(layout, pairs, wider / len(search.trained)):
            pairs = yield from _pass(family, search, pairs, wider, threads)
    return np.concatenate([alone, pairs])


def _solve_alone(family: _Family, pairs: np.ndarray, threads: Threads) -> Iterator[Any]:
    """One split's pairs under its own weights. Only ties and rounding can leave any unproven."""
    family, k = family.serving(pairs), family.request.k
    width, search = k + 2 + k // 32, None
    while len(pairs):
        if not (search and search.method.resolves(family.request.layout.pair_rows[pairs], width)):
            search = family.search_for(pairs, width)
        pairs = yield from _pass(family, search, pairs, width, threads)
        width *= 4


def _pass(
    family: _Family, search: Search, pairs: np.ndarray, width: int, threads: Threads
) -> Generator[Any, None, np.ndarray]:
    """Yield the answers that a search of this width proves; return the other pairs."""
    request, space = family.request, family.space
    width = min(width, max(len(search.trained), request.k + 1))
    batches = -(-min(len(pairs), len(space.points)) * width // _MOST_NEARBY)
    unproven = []
    for places in gather(request.layout.pair_rows[pairs] % batches):
        for answer, rest in attempt(request, space, search, pairs[places], width, threads):
            unproven.append(rest)
            yield answer
    return np.concatenate(unproven)


def _first_width(layout: Layout, splits: np.ndarray, k: int) -> int:
    """Enough nearby rows that nearly every pair has K left after its split has taken its share."""
    kept = layout.splits.train_sizes[splits].min() / len(layout.rank)
    return 8 * int(np.ceil(((k + 3 * np.sqrt(k * (1 - kept))) / kept * 1.02 + 3) / 8))


def _trial(
    family: _Family, search: Search, pairs: np.ndarray, width: int, threads: Threads
) -> tuple[int, bool]:
    """On a few rows: the width to search with, and whether one search beats one for each split.

    Scales that differ widely between folds, and groups that keep a row's neighbours from it,
    both leave the shared search with little to prove.
    """
    rows, space = family.request.layout.pair_rows[pairs], family.space
    if len(space.points) < 16 * _TRIAL_ROWS:
        return width, True
    queries = np.flatnonzero(np.bincount(rows))
    sample = pairs[np.isin(rows, queries[:: len(queries) // _TRIAL_ROWS + 1], kind="table")]
    counting = replace(family.request, digest=len)

    def unproven(width: int) -> float:
        blocks = attempt(counting, space, search, sample, width, threads.within("trial"))
        return sum(len(rest) for _, rest in blocks) / len(sample)

    share = unproven(width)
    for wider in (width + width // 16 * 8, 2 * width, 4 * width):
        if share > 0.1 and (less := unproven(wider)) < share - 0.05:
            width, share = wider, less
    many_splits = len(pairs) < 64 * len(space.splits)
    return width, many_splits or (1 - share) * len(pairs) > 0.6 * len(queries)


def _widening_pays(layout: Layout, unproven: np.ndarray, share: float) -> bool:
    """Whether ranking this share of all rows for these pairs beats a search for each split.

    Preparing a split's own search costs about as much as ranking all rows for three queries.
    """
    queries, splits = layout.pair_rows[unproven], layout.pair_splits[unproven]
    return len(np.unique(queries)) * share <= 3 * len(np.unique(splits))


def _better_alone(layout: Layout, unproven: np.ndarray) -> np.ndarray:
    """Pairs whose split has so many unproven that a search under its own weights pays."""
    splits = layout.pair_splits[unproven]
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

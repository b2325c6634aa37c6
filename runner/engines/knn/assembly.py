"""From blocks of counted votes, in any order, to arrays in the order of the pairs and the grid."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from runner.engines.knn.neighbours import Alike, Searched
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.ties import TiedLists
from runner.engines.knn.votes import Voting
from runner.engines.predictions import ClassScores


@dataclass(frozen=True, eq=False)
class Assembled:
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


def assemble(digests: Iterable[Any], pairs: Pairs) -> Assembled:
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
            tied += [digest.tied] if digest.tied else []
    sources = sources[sources]  # a split that is searched again may find more copies
    return Assembled(arrays, TiedLists.join(tied) if tied else None, sources, searches)


def settle_ties(voting: Voting, found: Assembled, with_scores: bool) -> Assembled:
    """With ties shared or marked as doubtful, and the pairs that were left out filled in."""
    arrays, values = found.arrays, found.arrays["values"]
    if voting.ties == "estimator":
        arrays["doubtful"] = np.zeros(values.shape, bool)
    for lists in found.tied.batches() if found.tied else ():
        if voting.ties == "share":
            values[lists.pairs] = voting.share(lists, values[lists.pairs])
        else:
            unsure = voting.doubtful(lists, values[lists.pairs], with_scores)
            arrays["doubtful"][lists.pairs] = unsure
    copies = np.flatnonzero(found.sources != np.arange(len(values)))
    for array in arrays.values():
        array[copies] = array[found.sources[copies]]
    return found if voting.ties == "share" else replace(found, tied=None)


def in_grid_order(results: list[tuple[Voting, Assembled]], name: str) -> np.ndarray:
    tables = [found.arrays.pop(name) for _, found in results]
    numbers = [candidate.number for voting, _ in results for candidate in voting.candidates]
    table = tables[0] if len(tables) == 1 else np.hstack(tables)
    return table if numbers == sorted(numbers) else table.take(np.argsort(numbers), axis=1)


def class_scores(
    results: list[tuple[Voting, Assembled]], pairs: slice, wanted: Iterable[int]
) -> Iterator[tuple[int, ClassScores]]:
    wanted = list(wanted)
    for voting, found in results:
        arrays = {name: array[pairs] for name, array in found.arrays.items()}
        yield from voting.class_scores(arrays, found.tied_among(pairs), wanted)

"""Leave-p-out: counted first, then listed in full or sampled, and packed into few rounds."""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from operator import or_

import numpy as np

from runner.splits.plan import TRAINS

_EXACT_DIGITS = 15


def _digits(units: int, p: int) -> float:
    logs = math.lgamma(units + 1) - math.lgamma(p + 1) - math.lgamma(units - p + 1)
    return logs / math.log(10)


def count_splits(units: int, p: int) -> float:
    """Infinite past 15 digits, where the exact number is slow to find and of no use."""
    return math.comb(units, p) if _digits(units, p) < _EXACT_DIGITS else math.inf


def count_in_words(units: int, p: int) -> str:
    count = count_splits(units, p)
    return f"{count:,}" if count < math.inf else f"about 10^{_digits(units, p):.0f}"


def every_split(units: int, p: int) -> list[np.ndarray]:
    """Rounds of fold numbers for each unit. The numbers follow `LeavePOut`'s order."""
    rounds: list[np.ndarray] = []
    busy = [0] * units  # a bit for each round in which the unit is held out already
    for number, chosen in enumerate(combinations(range(units), p)):
        taken = reduce(or_, (busy[unit] for unit in chosen))
        free = ~taken & (taken + 1)
        if free.bit_length() > len(rounds):
            rounds.append(np.full(units, TRAINS, np.int32))
        rounds[free.bit_length() - 1][list(chosen)] = number
        for unit in chosen:
            busy[unit] |= free
    return rounds


def sampled_splits(units: int, p: int, count: int, seed: int) -> Iterator[np.ndarray]:
    """Distinct splits, cut from shuffles, so that all units are held out about equally often."""
    random = np.random.default_rng(seed)
    seen: set[bytes] = set()
    while len(seen) < count:
        folds = np.full(units, TRAINS, np.int32)
        for chosen in np.sort(random.permutation(units)[: units // p * p].reshape(-1, p)):
            if len(seen) < count and chosen.tobytes() not in seen:
                folds[chosen] = len(seen)
                seen.add(chosen.tobytes())
        if folds.max() >= 0:
            yield folds

"""Leave-p-out for kNN in closed form: each row's expected loss over all splits that hold it out.

Rank the other rows by their distance from a held-out row. The K-th of them that is left in
training has a rank with a known distribution, and the K - 1 voters before it are a uniform
subset of the earlier ranks. So votes are hypergeometric, and squared error needs two moments.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.engines.knn.candidates import by_distance, can_search
from runner.engines.knn.spaces import Distance
from runner.engines.problem import Problem
from runner.learners.learner import Learner
from runner.learners.pipelines import equivalents

MAX_NEIGHBOURS = 200_000_000  # rows x ranks held at once
MAX_STEPS = 2e10  # arithmetic steps if no row's vote is a foregone conclusion
_NEGLIGIBLE = 1e-18  # a chance that cannot show in a float64 score
_BLOCK_CELLS = 2_000_000


def has_closed_form(learner: Learner, dataset: Dataset) -> bool:
    """Whether all splits of independent rows share one distance, and all votes weigh alike."""
    parts = [part for _, part in equivalents(learner, dataset)]
    pooled = any(len(levels) > MAX_CATEGORIES for levels in dataset.levels)
    return (
        sum(map(len, parts)) == len(learner)
        and all(can_search(part, dataset) and part.preprocessing.scaler == "none" for part in parts)
        and all(params["weights"] == "uniform" for part in parts for params in part.settings)
        and dataset.groups is None
        and not (dataset.has_text or pooled or np.isnan(dataset.numbers).any())
    )


def is_affordable(learner: Learner, dataset: Dataset, rows: int, p: int) -> bool:
    """For a learner that has the closed form, on this many training rows."""
    parts = (part for _, part in equivalents(learner, dataset))
    ks = {params["n_neighbors"] for part in parts for params in part.settings}
    classes = 0 if dataset.classes is None else len(dataset.classes)
    steps = 0.0
    for k in (k for k in sorted(ks) if k <= rows - p):
        ranks = np.flatnonzero(rank_chances(rows, p, k)) + 1
        draws = np.minimum(ranks - k, k - 1) + 1.0
        rivals = np.maximum(np.minimum(classes, ranks) - 2, 0)
        steps += rows * np.sum(10 + classes + bool(classes) * draws + rivals * draws**3 / 6)
        if steps > MAX_STEPS or rows * ranks[-1] > MAX_NEIGHBOURS:
            return False
    return True


def expected_loss(problem: Problem, nearest: Callable[[Distance, int], np.ndarray]) -> np.ndarray:
    """(rows, candidates): the chance of a wrong class, or the expected squared error."""
    dataset, plan = problem.dataset, problem.plan
    assert plan.leave_p is not None
    y = dataset.y[plan.train]
    result = np.empty((len(y), len(problem.learner)))
    for distance, candidates in by_distance(problem.learner).items():
        chances = {each.k: rank_chances(len(y), plan.leave_p, each.k) for each in candidates}
        ranked = nearest(distance, max(map(len, chances.values())))
        losses = losses_by_k(y, ranked, chances, dataset.classes is not None)
        for candidate in candidates:
            result[:, candidate.number] = losses[candidate.k]
    return result


def rank_chances(rows: int, p: int, k: int) -> np.ndarray:
    """At [j - 1], the chance that a held-out row's K-th voter is its j-th nearest other row."""
    ranks = np.arange(k, k + p)
    logs = _log_choose(ranks - 1, k - 1) + _log_choose(rows - 1 - ranks, rows - p - k)
    chances = np.exp(logs - logs.max())
    chances[chances < _NEGLIGIBLE] = 0
    return np.concatenate([np.zeros(k - 1), np.trim_zeros(chances, "b") / chances.sum()])


def _log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def losses_by_k(
    y: np.ndarray, nearest: np.ndarray, chances: dict[int, np.ndarray], classify: bool
) -> dict[int, np.ndarray]:
    """Each row's loss with the K-th voter at each rank, weighted by the chance of that rank."""
    losses = {k: np.zeros(len(y)) for k in chances}
    classes, loss = (int(y.max()) + 1, _wrong_class) if classify else (0, _squared_error)
    size = max(1, _BLOCK_CELLS // max(nearest.shape[1], classes))
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        own, ranked = y[rows], y[nearest[rows]].T
        steps = _class_counts(ranked, classes) if classify else _moments(ranked - own)
        for earlier, summary in enumerate(steps):
            for k, chance in chances.items():
                if earlier < len(chance) and chance[earlier]:
                    expected = loss(summary, ranked[earlier], own, earlier, k)
                    losses[k][rows] += chance[earlier] * expected
    return losses


def _moments(errors: np.ndarray) -> Iterator[np.ndarray]:
    """Before each rank, the sum and the sum of squares of the earlier ranks' errors."""
    sums = np.zeros((2, errors.shape[1]))
    for error in errors:
        yield sums
        sums += error, error**2


def _squared_error(
    sums: np.ndarray, last: np.ndarray, own: np.ndarray, earlier: int, k: int
) -> np.ndarray:
    one = (k - 1) / max(earlier, 1)  # the chance that a given earlier row votes
    two = one * (k - 2) / max(earlier - 1, 1)  # that two given rows do
    total, squares, error = sums[0], sums[1], last - own
    square_of_sum = one * squares + two * (total**2 - squares)
    return np.maximum(square_of_sum + 2 * error * one * total + error**2, 0) / k**2


def _class_counts(ranked: np.ndarray, classes: int) -> Iterator[np.ndarray]:
    """Before each rank, how many of the earlier ranks each class has."""
    counts = np.zeros((ranked.shape[1], classes), np.int32)
    for labels in ranked:
        yield counts
        counts[np.arange(len(labels)), labels] += 1


def _wrong_class(
    counts: np.ndarray, last: np.ndarray, own: np.ndarray, earlier: int, k: int
) -> np.ndarray:
    """The chance of losing the vote, when K - 1 of the earlier rows vote and `last` does."""
    rows, classes = np.arange(len(own)), np.arange(counts.shape[1])
    mine, sure = counts[rows, own], (last == own).astype(np.int32)
    # A rival's head start: the last voter, and a tie if it is the earlier class.
    start = (classes == last[:, None]).astype(np.int32) + (classes < own[:, None])
    rivals = counts.copy()
    rivals[rows, own] = start[rows, own] = 0

    absent = earlier - (k - 1)
    most, fewest = np.minimum(mine, k - 1) + sure, np.maximum(mine - absent, 0) + sure
    won = (2 * fewest > k) | (fewest >= (rivals + start).max(axis=1))
    lost = (most == 0) | (np.maximum(rivals + start - most[:, None], 0).sum(axis=1) > absent)
    loss = (~won).astype(float)
    if (open_ := ~(won | lost)).any():
        wins = _win_chance(mine[open_], sure[open_], rivals[open_], start[open_], earlier, k)
        loss[open_] = np.clip(1 - wins, 0, 1)
    return loss


def _win_chance(
    mine: np.ndarray, sure: np.ndarray, rivals: np.ndarray, start: np.ndarray, earlier: int, k: int
) -> np.ndarray:
    """Sum the multivariate hypergeometric law over the draws in which no rival passes `mine`.

    Independent binomial draws, given their total, follow that law, so it is a convolution over
    classes. Either the voters or the absent rows are drawn, whichever are fewer.
    """
    draws = min(k - 1, earlier - (k - 1))
    drawn = np.arange(draws + 1)
    binomial = _binomial_table(earlier, draws)
    voting = np.arange(earlier + 1)[:, None] - drawn if draws < k - 1 else drawn[None, :]
    voting = np.broadcast_to(voting, binomial.shape)

    # A class without earlier rows has at most its head start, which is checked here at once.
    floor = np.where(rivals == 0, start, 0).max(axis=1)
    order = np.argsort(-rivals, axis=1)[:, : max(1, (rivals > 0).sum(axis=1).max())]
    rivals, start = (np.take_along_axis(table, order, axis=1) for table in (rivals, start))

    if rivals.shape[1] == 1:  # which then has all the other draws
        rival, votes = rivals[:, 0], voting[mine] + sure[:, None]
        beaten = (voting[rival, ::-1] + start <= votes) & (votes >= floor[:, None])
        wins = (binomial[mine] * binomial[rival, ::-1] * beaten).sum(axis=1)
        return wins / binomial[earlier, draws]

    wins = np.zeros(len(mine))
    for own_draws in drawn:
        votes, rest = voting[mine, own_draws] + sure, draws - own_draws
        rows = np.flatnonzero((binomial[mine, own_draws] > 0) & (votes >= floor))
        allowed = [
            binomial[count, : rest + 1] * (voting[count, : rest + 1] <= room[:, None])
            for count, room in zip(rivals[rows].T, votes[rows] - start[rows].T, strict=True)
        ]
        wins[rows] += binomial[mine[rows], own_draws] * _last_of_convolution(allowed)
    return wins / binomial[earlier, draws]


def _binomial_table(rows: int, draws: int) -> np.ndarray:
    """At [n, m], the chance of m successes in n trials, at the rate of `draws` in `rows`."""
    n, rate = np.arange(rows + 1), draws / max(rows, 1)
    factorials = gammaln(n + 1)
    successes = (xlogy(n, rate) - factorials)[: draws + 1]
    failures = np.append(xlog1py(n, -rate) - factorials, np.full(draws, -np.inf))  # at n - m < 0
    return np.exp(factorials[:, None] + successes + failures[n[:, None] - n[: draws + 1]])


def _last_of_convolution(factors: list[np.ndarray]) -> np.ndarray:
    """Row by row, the highest kept coefficient of a product of polynomials."""
    product, *others = factors
    length = product.shape[1]
    for factor in others[:-1]:
        earlier, product = product, np.zeros_like(product)
        for power in np.flatnonzero(factor.any(axis=0)):
            product[:, power:] += earlier[:, : length - power] * factor[:, power, None]
    return np.einsum("ij,ij->i", product, others[-1][:, ::-1])

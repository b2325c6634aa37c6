"""Paired comparison of winners that were scored on the same splits: of models, or of jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from runner.inference.intervals import (
    ALPHA,
    cluster_degrees,
    cluster_variance,
    overlap,
    standard_error,
    t_quantile,
)
from runner.inference.selection import Bootstrap, merits
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut
from runner.metrics.metric import Metric

# Only this many of the best are paired with all the others, so that time grows in proportion to
# their number. The other pairs count as not significant, which can only raise an adjusted p.
MOST_PAIRED = 32

# On the 2 degrees of freedom of three folds, Holm's quantile for nine models is 27. The clusters'
# variance already guards against folds that agree by accident. benchmarks/coverage.py counts the
# false alarms.
MIN_FOLD_DEGREES = 4

# A winner as plain arrays, which is what evidence.npz holds. The first release stored only the
# keys up to "kind".
PairedStatistics = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Difference:
    """A score less the leader's, in the metric's own units. NaN where no test would hold."""

    value: float
    low: float  # the 95% interval, adjusted as `p` is: it leaves out 0 just where p < 0.05
    high: float
    t: float  # the lead in standard errors; never negative
    p: float  # two-sided, Holm-adjusted
    p_one_sided: float  # that the one ahead is no better; not adjusted

    @property
    def significant(self) -> bool:
        return self.p < ALPHA


@dataclass(frozen=True)
class Comparison:
    leader: int  # the position of the best cross-validation score; the first of equals
    differences: tuple[Difference | None, ...]  # in the order given; None for the leader
    method: str


def paired_statistics(
    metric: Metric,
    held: HeldOut,
    scores: FoldScores,
    best: int = 0,
    optimism: float = 0.0,
    contenders: Sequence[int] | np.ndarray = (),
) -> dict[str, np.ndarray]:
    """All that a comparison needs of a winner, and of the `contenders` that might have won."""
    others = np.setdiff1d(contenders, [best]).astype(int)
    return {
        "sign": np.array(metric.sign),
        "score": np.array(scores.mean[best]),
        "luck": np.array(optimism),
        "folds": scores.mean[best] + scores.deviations[:, best],
        "influence": scores.influence[:, best].copy(),
        "splits": np.array(len(held.sizes)),
        "to_train": np.array(held.test_to_train),
        "kind": np.array(held.clusters.kind),
        "shares": held.clusters.shares,
        "degrees": np.array(cluster_degrees(held)),
        "range": np.array([metric.low, metric.high]),
        "contender_scores": scores.mean[others],
        "contender_influence": scores.influence[:, others].astype(np.float32),
    }


def compare(jobs: Sequence[PairedStatistics]) -> Comparison:
    """Compare jobs that share their data, splits and first metric with the best of them."""
    merit = merits(int(jobs[0]["sign"]), np.array([job["score"] for job in jobs]))
    leader = int(np.argmax(_equal(merit, merit.max())))
    over = f"{'folds and ' if len(jobs[leader]['folds']) else ''}{jobs[leader]['kind']}"
    method = f"{'corrected ' if jobs[leader]['splits'] > 1 else ''}paired t over {over}"
    return Comparison(leader, differences_from(leader, jobs), f"{method}, Holm-adjusted")


def differences_from(
    leader: int, jobs: Sequence[PairedStatistics]
) -> tuple[Difference | None, ...]:
    """Each job's score less that of the one at `leader`."""
    table = _Table.of(jobs)
    order = np.argsort(-merits(table.sign, table.scores), kind="stable")
    order = np.append(leader, order[order != leader])
    # The leader was picked for its score, so any pair of jobs could have been the one tested.
    rows = range(min(MOST_PAIRED, len(jobs) - 1))
    tests = [table.test(order[row], order[row + 1 :]) for row in rows]
    p = np.nan_to_num(np.concatenate([test.p for test in tests]), nan=1)
    factors = holm_factors(p, len(jobs) * (len(jobs) - 1) // 2)[: len(jobs) - 1]
    found = dict(zip(order[1:].tolist(), tests[0].differences(factors), strict=True))
    return tuple(found.get(job) for job in range(len(jobs)))


def corrected_over(jobs: Sequence[PairedStatistics], leader: int) -> float:
    """The leader's score, corrected for the choice among the candidates of all the jobs."""
    table, own = _Table.of(jobs), jobs[leader]
    sign, count = table.sign, len(table.shares)
    alone = float(own["score"] - sign * own["luck"])
    if count < 2 or np.isnan(alone):
        return alone
    bootstrap = Bootstrap.of(table.shares, table.splits, seed=0)
    draws = len(bootstrap.drawn)
    top, handicaps = np.full(draws, -np.inf), np.zeros(draws)
    means = np.full(draws + 1, table.scores[leader])  # each draw's choice, then the leader
    influence = np.tile(table.influence[:, [leader]], draws + 1)
    for job in jobs:
        scores = np.append(job["score"], job.get("contender_scores", []))
        columns = [
            job["influence"],
            job.get("contender_influence", job["influence"][:, None][:, :0]),
        ]
        effects = _merged(np.column_stack(columns), count)
        merit = merits(sign, bootstrap.scores(scores, effects))
        wins = np.flatnonzero(merit.max(axis=1) > top)
        choices = merit[wins].argmax(axis=1)
        top[wins], means[wins] = merit[wins, choices], scores[choices]
        influence[:, wins] = effects[:, choices]
        # Where only a job's winner was stored, its own correction stands in for the others.
        handicaps[wins] = 0 if "contender_scores" in job else job["luck"]
    value = bootstrap.corrected(np.arange(draws), means, influence, draws) - sign * handicaps.mean()
    return sign * min(sign * value, sign * alone)


def holm_factors(p: np.ndarray, tests: int) -> np.ndarray:
    """What Holm's method multiplies each p by, if the rest of `tests` have a p of 1."""
    order = np.argsort(p)
    ranked = np.maximum(p[order], np.finfo(float).tiny)
    factors = np.empty(len(p))
    factors[order] = np.maximum.accumulate(ranked * (tests - np.arange(len(p)))) / ranked
    return factors


@dataclass(frozen=True, eq=False)
class _Tests:
    """Paired t tests of some winners against one."""

    value: np.ndarray
    corrected: np.ndarray  # the same difference, after each winner's optimism is taken off
    error: np.ndarray
    degrees: np.ndarray

    @property
    def t(self) -> np.ndarray:
        """A lead counts as far as it holds both with and without the corrections."""
        lead = np.clip(self.corrected * np.sign(self.value), 0, np.abs(self.value))
        return lead / np.maximum(self.error, 1e-9 * lead + np.finfo(float).tiny)  # stays finite

    @property
    def p(self) -> np.ndarray:
        return 2 * stdtr(self.degrees, -self.t)

    def differences(self, factors: np.ndarray) -> list[Difference]:
        margin = t_quantile(self.degrees, ALPHA / factors) * self.error
        low = np.minimum(self.value, self.corrected) - margin
        high = np.maximum(self.value, self.corrected) + margin
        columns = self.value, low, high, self.t, np.minimum(self.p * factors, 1), self.p / 2
        return [Difference(*row) for row in np.column_stack(columns).tolist()]


@dataclass(frozen=True, eq=False)
class _Table:
    """Winners side by side, on the last axis."""

    sign: int
    scores: np.ndarray
    optimism: np.ndarray
    folds: np.ndarray  # NaN for a winner that has none
    influence: np.ndarray
    shares: np.ndarray
    degrees: float
    splits: int
    test_to_train: float

    @staticmethod
    def of(jobs: Sequence[PairedStatistics]) -> "_Table":
        first = min(jobs, key=lambda job: (len(job["influence"]), "shares" not in job))
        count, folds = len(first["influence"]), max(len(job["folds"]) for job in jobs)
        missing = np.full(folds, np.nan)
        return _Table(
            int(first["sign"]),
            np.array([job["score"] for job in jobs]),
            np.array([job["luck"] for job in jobs]),
            np.column_stack([job["folds"] if len(job["folds"]) else missing for job in jobs]),
            np.column_stack([_merged(job["influence"], count) for job in jobs]),
            first.get("shares", np.full(count, 1 / count)),
            float(first.get("degrees", count - 1)),
            int(first["splits"]),
            float(first["to_train"]),
        )

    def test(self, one: int, others: np.ndarray) -> _Tests:
        variance = cluster_variance(
            self.influence[:, others] - self.influence[:, [one]], self.shares
        )
        error, degrees = standard_error(
            self.folds[:, others] - self.folds[:, [one]],
            np.sqrt(overlap(self.splits) * variance),
            self.degrees,
            max(self.splits - 1, MIN_FOLD_DEGREES),
            self.test_to_train,
        )
        scores, score = self.scores[others], self.scores[one]
        value = np.where(_equal(scores, score), 0, scores - score)
        corrected = value - self.sign * (self.optimism[others] - self.optimism[one])
        return _Tests(value, corrected, error if self.degrees > 0 else error * np.nan, degrees)


def _equal(scores: np.ndarray, score: float) -> np.ndarray:
    """But for the order of their sums."""
    return np.isclose(scores, score, rtol=1e-12, atol=0)


def _merged(influence: np.ndarray, count: int) -> np.ndarray:
    """In `count` clusters, as a job with a scorer of its own has them."""
    if len(influence) == count:
        return influence
    merged = np.zeros((count, *influence.shape[1:]))
    np.add.at(merged, np.arange(len(influence)) % count, influence)
    return merged

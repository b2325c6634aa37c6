"""Paired comparison of candidates, and of jobs, that were scored on the same splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import stdtr

from runner.inference.intervals import ALPHA, standard_error, t_quantile
from runner.metrics.held_out import FoldScores, HeldOut

MOST_FOLDS = 10_000  # beyond this, the clusters say all that the folds would

PairedStatistics = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Difference:
    """A job's score less the leader's, in the metric's own units, with its 95% interval."""

    value: float
    low: float
    high: float
    t: float  # how far the leader is ahead, in standard errors; never negative
    p: float  # two-sided, Holm-adjusted
    p_one_sided: float  # that the leader is no better; not adjusted

    @property
    def significant(self) -> bool:
        return self.p < ALPHA


@dataclass(frozen=True)
class Comparison:
    leader: int  # the position of the best cross-validation score; the first of equals
    differences: tuple[Difference | None, ...]  # in the order given; None for the leader
    method: str


def evidence_of(
    sign: int, held: HeldOut, result: FoldScores, best: int, optimism: float
) -> dict[str, np.ndarray]:
    """All that `compare` needs to know of a job's winner, as plain arrays."""
    return {
        "sign": np.array(sign),
        "score": np.array(result.mean[best]),
        "luck": np.array(optimism),
        "folds": _paired_folds(result)[:, best].copy(),
        "influence": result.influence[:, best].copy(),
        "splits": np.array(len(held.sizes)),
        "to_train": np.array(held.test_to_train),
        "kind": np.array(held.clusters.kind),
    }


def compare(evidences: Sequence[PairedStatistics]) -> Comparison:
    """Compare jobs that share their data, splits and first metric with the best of them."""
    merits = np.array([job["sign"] * job["score"] for job in evidences])
    leader = int(np.argmax(np.isclose(merits, merits.max(), rtol=1e-12, atol=0)))
    return Comparison(leader, differences_from(leader, evidences), _method(evidences[leader]))


def differences_from(
    leader: int, evidences: Sequence[PairedStatistics]
) -> tuple[Difference | None, ...]:
    # The leader was picked for its score, so any pair of jobs could have been the one tested.
    pairs = list(combinations(range(len(evidences)), 2))
    found = [
        difference_from(*(evidences[job] for job in sorted(pair, key=lambda job: job != leader)))
        for pair in pairs
    ]
    adjusted = holm(np.array([difference.p for difference in found]))
    differences: list[Difference | None] = [None] * len(evidences)
    for pair, difference, p in zip(pairs, found, adjusted, strict=True):
        if leader in pair:
            differences[sum(pair) - leader] = replace(difference, p=float(p))
    return tuple(differences)


def difference_from(reference: PairedStatistics, job: PairedStatistics) -> Difference:
    """A job's score less that of a reference that was fixed beforehand."""
    if job["sign"] * (job["score"] - reference["score"]) <= 0:
        return _difference(reference, job)
    found = _difference(job, reference)
    return replace(found, value=-found.value, low=-found.high, high=-found.low)


def level_with(best: int, held: HeldOut, result: FoldScores) -> tuple[int, ...]:
    """The other candidates that a paired test cannot tell from the winner."""
    others = np.delete(np.arange(len(result.mean)), best)
    folds, influence = _paired_folds(result), result.influence
    error, degrees = standard_error(
        folds[:, others] - folds[:, [best]],
        influence[:, others] - influence[:, [best]],
        len(held.sizes),
        held.test_to_train,
    )
    t = _t(np.abs(result.mean[others] - result.mean[best]), error)
    return tuple(others[holm(2 * stdtr(degrees, -t)) >= ALPHA].tolist())


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def _paired_folds(result: FoldScores) -> np.ndarray:
    return result.averaged if len(result.folds) <= MOST_FOLDS else result.folds[:0]


def _difference(ahead: PairedStatistics, behind: PairedStatistics) -> Difference:
    """A winner among many candidates is luckier than one among few; that much proves nothing."""
    clusters = min(len(ahead["influence"]), len(behind["influence"]))
    influences = [
        np.bincount(np.arange(len(job["influence"])) % clusters, job["influence"])
        for job in (ahead, behind)
    ]
    folds = min(len(ahead["folds"]), len(behind["folds"]))
    [error], [degrees] = standard_error(
        (ahead["folds"][:folds] - behind["folds"][:folds])[:, None],
        (influences[0] - influences[1])[:, None],
        int(ahead["splits"]),
        float(ahead["to_train"]),
    )
    sign, value = int(ahead["sign"]), float(behind["score"] - ahead["score"])
    optimism = float(ahead["luck"] - behind["luck"])
    margin = float(t_quantile(degrees) * error)
    low, high = sorted([value, value + sign * optimism])
    t = float(_t(np.maximum(abs(value) - max(optimism, 0), 0), error))
    one_sided = float(stdtr(degrees, -t))
    return Difference(value, low - margin, high + margin, t, 2 * one_sided, one_sided)


def _t(gap: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Finite even where every row differs by the same amount."""
    return gap / np.maximum(error, 1e-9 * gap + np.finfo(float).tiny)


def _method(evidence: PairedStatistics) -> str:
    over = f"{'folds and ' if len(evidence['folds']) else ''}{evidence['kind']}"
    return f"{'corrected ' if evidence['splits'] > 1 else ''}paired t over {over}, Holm-adjusted"

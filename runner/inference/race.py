"""Racing: candidates that are clearly behind the leader are dropped before the last fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.data.dataset import Dataset
from runner.engines.predictions import Predictions
from runner.engines.staged import StagedPredictions
from runner.inference.evaluation import MetricScores, ModelBest
from runner.inference.intervals import cluster_degrees, cluster_variance, fold_variance, t_quantile
from runner.inference.selection import make_rule, merits
from runner.learners.grid import Grid
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut, held_out_by
from runner.metrics.measure import measure
from runner.metrics.metric import Metric, most_clusters
from runner.splits.plan import Plan

MAX_STAGES = 10  # more splits than this run several at a time

# benchmarks/racing.py measures what these save, and how often they keep the winner.
LEVEL = 0.05  # of each one-sided test
LEADERS = 5  # a test against the best alone misses what is surely behind a candidate like it
# With a share s of the folds run, the rows' variance is multiplied by 1 + caution / s, since it
# leaves out that of the fits. A few rows can also miss the rare large values of a loss that has no
# bound. On adult, bank and spambase these kept the winner in 96% of the orders of folds or more.
CAUTION, UNBOUNDED_CAUTION = 0.15, 0.3

MIN_TRIALS = 10  # rows that a score rests on, before their variance means anything
MIN_STRETCHES = 3  # folds, if each is a stretch of time or of the file and so unlike the rest


@dataclass(frozen=True, eq=False)
class Race:
    """`metric` and `select` are those that will pick the winner."""

    dataset: Dataset
    plan: Plan
    grid: Grid
    metric: Metric
    select: str
    seed: int

    def run(self, staged: StagedPredictions) -> Predictions:
        """One race on the main splits, and one inside each outer fold that knows of no other."""
        ran = np.zeros((len(self.plan.splits), len(self.grid)), bool)
        self._race(staged, self.plan.main, ran)
        for fold in self.plan.outer:
            finishers = self._race(staged, fold.inner, ran)
            staged.run([np.array([fold.split])], finishers)
            ran[fold.split, finishers] = True
        return staged.finish(ran)

    def _race(self, staged: StagedPredictions, splits: range, ran: np.ndarray) -> np.ndarray:
        """Mark in `ran` who ran on which of `splits`, and return those that ran on all."""
        order, stretches = np.array(splits), self._are_stretches(splits)
        if stretches:
            order = np.random.default_rng(self.seed).permutation(order)
        stages = np.array_split(order, min(len(order), MAX_STAGES))
        left = np.arange(len(self.grid))
        for count, stage in enumerate(stages, 1):
            if len(left) == 1:
                staged.run([np.concatenate(stages[count - 1 :])], left)
                ran[np.ix_(order, left)] = True
                break
            staged.run(stages[count - 1 :], left)
            ran[np.ix_(stage, left)] = True
            done = np.sort(np.concatenate(stages[:count]))
            if count < len(stages) and (len(done) >= MIN_STRETCHES or not stretches):
                held = held_out_by(self.dataset, self.plan, done, most_clusters([self.metric]))
                [scores] = measure([(self.metric, held)], staged.so_far().among(left))
                left = left[~self._behind(held, scores, len(done) / len(splits), stretches)]
        return left

    def _are_stretches(self, splits: range) -> bool:
        held_out = map(self.plan.splits.held_out, splits)
        return self.plan.forward or all(rows[-1] - rows[0] < len(rows) for rows in held_out)

    def _behind(
        self, held: HeldOut, scores: FoldScores, share: float, stretches: bool
    ) -> np.ndarray:
        """Which candidates a paired test puts behind a leader, after this share of the folds."""
        metric = self.metric
        factor = 1 + (UNBOUNDED_CAUTION if np.isinf(metric.high - metric.low) else CAUTION) / share
        leaders = np.argsort(-merits(metric.sign, scores.mean), kind="stable")[:LEADERS]
        margins = np.array([_margin(metric, held, scores, n, factor, stretches) for n in leaders])
        # One that is simpler than the best may yet win, within the rule's tolerance.
        rule = make_rule(self.select, metric.sign, held, scores, self.grid)
        margins += rule.tolerance[leaders[0]] * np.sqrt(share)
        gaps = metric.sign * (scores.mean[leaders, None] - scores.mean)
        return (gaps > margins).any(axis=0)  # NaN stays in


def _margin(
    metric: Metric, held: HeldOut, scores: FoldScores, leader: int, factor: float, stretches: bool
) -> np.ndarray:
    """How far each candidate may trail the leader by chance."""
    degrees, trials = cluster_degrees(held), np.minimum(scores.trials, scores.trials[leader])
    if degrees < 1:
        return np.full(len(trials), np.inf)
    influence = scores.influence - scores.influence[:, [leader]]
    # A proportion of few trials can show no spread at all, so it gets one trial's worth more.
    doubt = metric.proportion / np.maximum(trials, 1) ** 2
    variance = factor * cluster_variance(influence, held.clusters.shares) + doubt
    margin = t_quantile(degrees, 2 * LEVEL) * np.sqrt(variance)
    if stretches and (count := len(scores.deviations)):
        variance = fold_variance(scores.deviations - scores.deviations[:, [leader]]) / count
        margin = np.maximum(margin, t_quantile(count - 1, 2 * LEVEL) * np.sqrt(variance))
    return np.where(trials >= MIN_TRIALS, margin, np.inf)


def finished(predictions: Predictions, splits: range) -> np.ndarray:
    """Which candidates ran on all of these splits."""
    if predictions.ran is None:
        return np.ones(predictions.values.shape[1], bool)
    return np.asarray(predictions.ran[splits.start : splits.stop].all(axis=0))


def finishers_only(scores: FoldScores, finishers: np.ndarray) -> FoldScores:
    """The others have no score, and so can win neither the job nor a bootstrap draw."""
    return replace(scores, mean=np.where(finishers, scores.mean, np.nan))


def with_dropped(
    tables: dict[str, MetricScores],
    dataset: Dataset,
    plan: Plan,
    metrics: Sequence[Metric],
    predictions: Predictions,
) -> dict[str, MetricScores]:
    """The tables, with a dropped candidate's scores on the folds that it ran, and no interval."""
    if predictions.ran is None:
        return tables
    ran = predictions.ran[: len(plan.main)]
    counts, dropped = ran.sum(axis=0), ~ran.all(axis=0)
    means = {name: table.mean.copy() for name, table in tables.items()}
    for count in np.unique(counts[dropped]):  # those that ran as many folds ran the same ones
        own = np.flatnonzero(counts == count)
        held = held_out_by(dataset, plan, np.flatnonzero(ran[:, own[0]]), 1)
        results = measure([(metric, held) for metric in metrics], predictions.among(own))
        for metric, scores in zip(metrics, results, strict=True):
            means[metric.name][own] = scores.mean

    def table(whole: MetricScores, mean: np.ndarray) -> MetricScores:
        folds, std = np.where(ran, whole.folds, np.nan), whole.std
        if std is not None:
            spread = np.where(counts > 1, np.std(whole.folds, axis=0, where=ran), np.nan)
            std = np.where(dropped, spread, std)
        low, high = (np.where(dropped, np.nan, ends) for ends in (whole.low, whole.high))
        return replace(whole, folds=folds, mean=mean, std=std, low=low, high=high)

    return {name: table(whole, means[name]) for name, whole in tables.items()}


def with_dropped_models(
    by_model: Sequence[ModelBest], grid: Grid, metric: Metric, means: np.ndarray, folds: np.ndarray
) -> tuple[ModelBest, ...]:
    """A model that left the race whole is known by the best of its last candidates."""
    order = np.lexsort((-merits(metric.sign, means), -folds))
    found = {each.name: each for each in by_model}
    return tuple(
        found.get(name) or ModelBest(name, int(order[grid.models[order] == model][0]), None)
        for model, name in enumerate(grid.names)
    )

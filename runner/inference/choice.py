"""The winner of a job and of each of its models, with the correction for choosing it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.inference.compare import differences_from, paired_statistics
from runner.inference.cross_fit import CrossFit
from runner.inference.estimates import Scored, with_intervals
from runner.inference.evaluation import Estimate, ModelBest
from runner.inference.selection import (
    Bootstrap,
    SelectionRule,
    overlap_variance,
)
from runner.learners.grid import Grid
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut
from runner.metrics.metric import Metric


@dataclass(frozen=True, eq=False)
class Choice:
    """A winner among some candidates, and the winner of each bootstrap draw."""

    metric: Metric
    best: int
    redrawn: np.ndarray
    statistics: dict[str, np.ndarray]
    cross_fitted: np.ndarray | None  # see `CrossFit.chosen`

    @staticmethod
    def of(
        metric: Metric,
        held: HeldOut,
        scores: FoldScores,
        rule: SelectionRule,
        bootstrap: Bootstrap | None,
        cross_fit: CrossFit | None,
    ) -> "Choice":
        best, redrawn, optimism = int(rule.choose(scores.mean)), np.empty(0, int), 0.0
        chosen = None if cross_fit is None else cross_fit.chosen(rule, best)
        if bootstrap is not None:
            redrawn = rule.choose(bootstrap.scores(scores.mean, scores.influence))
            value = bootstrap.corrected(redrawn, scores.mean, scores.influence, best)
            if chosen is not None and metric.needs == "values":
                # The draws miss the threshold's optimism, so a better score than theirs is noise.
                # Parts that are trained on each other share some of it, as the draws do.
                drop = metric.measure(held, chosen).mean[0] - scores.mean[best]
                crossed = scores.mean[best] + overlap_variance(len(held.sizes)) * drop
                value = metric.sign * np.fmin(metric.sign * value, metric.sign * crossed)
            value = float(np.clip(value, metric.low, metric.high))
            # Choosing the best cannot make its score too low, whatever the draws say.
            optimism = max(metric.sign * (scores.mean[best] - value), 0)
        statistics = paired_statistics(metric, held, scores, best, optimism, redrawn)
        return Choice(metric, best, redrawn, statistics, chosen)

    def corrected(self, one: Scored, bootstrap: Bootstrap) -> Estimate:
        metric, means, candidate = one.metric, one.scores.mean, self.best
        value = bootstrap.corrected(self.redrawn, means, one.scores.influence, self.best)
        method = "bootstrap bias correction"
        if self.cross_fitted is not None and metric.needs == "values":
            # A ranking metric has chosen the winner on all rows, which only the draws allow for.
            selection = 0 if self.metric.needs == "values" else value - means[self.best]
            scores = metric.measure(one.held, self.cross_fitted)
            value = scores.mean[0] + selection
            [one] = with_intervals(one.held, [scores], self.cross_fitted, [one])
            candidate, method = 0, "cross-fitted threshold"
        if metric is self.metric:
            value = means[self.best] - metric.sign * self.statistics["luck"]
        found = one.estimate(candidate, float(np.clip(value, metric.low, metric.high)))
        return found if np.isnan(found.low) else replace(found, method=f"{method}; {found.method}")


def best_by_model(
    grid: Grid,
    first: Scored,
    rule: SelectionRule,
    bootstrap: Bootstrap | None,
    cross_fit: CrossFit | None,
    best: int,
    finishers: np.ndarray,
) -> tuple[ModelBest, ...]:
    """Of the models that have a candidate among the `finishers`."""
    models = np.unique(grid.models[finishers]).tolist()
    names = [grid.names[model] for model in models]
    if len(models) == 1:
        return (ModelBest(names[0], best, None),)
    members = [np.flatnonzero(grid.models == model) for model in models]
    choices = [
        Choice.of(
            first.metric,
            first.held,
            first.scores.among(own),
            rule.among(own),
            bootstrap,
            cross_fit and cross_fit.among(own),
        )
        for own in members
    ]
    statistics = [each.statistics for each in choices]
    differences = differences_from(models.index(grid.models[best]), statistics)
    winners = (int(own[each.best]) for own, each in zip(members, choices, strict=True))
    return tuple(map(ModelBest, names, winners, differences))


def level_with(best: int, possible: np.ndarray, by_model: Sequence[ModelBest]) -> tuple[int, ...]:
    """A model's best has a paired test of its own, which the set must not contradict."""
    tested = {each.best: each.difference for each in by_model if each.difference}
    level = {c for c, found in tested.items() if np.isfinite(found.value) and not found.significant}
    return tuple(sorted((set(possible.tolist()) - {best, *tested}) | level))

"""The winner of a job and of each of its models, with the correction for choosing it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from runner.design import Design
from runner.inference.compare import differences_from, paired_statistics
from runner.inference.estimates import Scored, with_intervals
from runner.inference.evaluation import Estimate, ModelBest
from runner.inference.selection import Bootstrap, SelectionRule, make_rule, overlap_variance
from runner.learners.grid import Grid
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut
from runner.metrics.metric import Metric


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The held-out rows in a few parts, each predicted as the other parts would have it.

    The bootstrap cannot do this: it takes each candidate's predictions as fixed. Run on these
    predictions, it left about a third of the optimism on noise.

    Attributes
    ----------
    parts
        (pairs,): each pair's part.
    values
        (pairs, candidates): the predictions, at thresholds tuned on the other parts.
    scores
        (parts, candidates): the first metric on the other parts, at those thresholds. None if no
        threshold changes that metric, and so none bears on the choice of the winner.
    """

    parts: np.ndarray
    values: np.ndarray
    scores: np.ndarray | None


def choose(design: Design, held: HeldOut, scores: FoldScores) -> int:
    """The winner, by these scores on the first metric."""
    rule = make_rule(design.select, design.metrics[0].sign, held, scores, design.grid)
    return int(rule.choose(scores.mean))


@dataclass(frozen=True, eq=False)
class Choice:
    """The winner among some candidates. `bootstrap` is None if there is nothing to correct."""

    metric: Metric
    held: HeldOut
    scores: FoldScores
    rule: SelectionRule
    bootstrap: Bootstrap | None
    cross_fit: CrossFit | None

    @staticmethod
    def of(design: Design, first: Scored, cross_fit: CrossFit | None) -> "Choice":
        metric, held, bootstrap = first.metric, first.held, None
        rule = make_rule(design.select, metric.sign, held, first.scores, design.grid)
        if (len(design.grid) > 1 or cross_fit is not None) and len(held.clusters) > 1:
            bootstrap = Bootstrap.of(held.clusters.shares, len(held.sizes), design.seed)
        return Choice(metric, held, first.scores, rule, bootstrap, cross_fit)

    def among(self, own: np.ndarray) -> "Choice":
        if cross_fit := self.cross_fit:
            scores = None if cross_fit.scores is None else cross_fit.scores[:, own]
            cross_fit = CrossFit(cross_fit.parts, cross_fit.values[:, own], scores)
        scored, rule = self.scores.among(own), self.rule.among(own)
        return replace(self, scores=scored, rule=rule, cross_fit=cross_fit)

    @cached_property
    def best(self) -> int:
        return int(self.rule.choose(self.scores.mean))

    @cached_property
    def redrawn(self) -> np.ndarray:
        """The winner of each bootstrap draw."""
        if self.bootstrap is None:
            return np.empty(0, int)
        return self.rule.choose(self.bootstrap.scores(self.scores.mean, self.scores.influence))

    @cached_property
    def statistics(self) -> dict[str, np.ndarray]:
        found = self.best, self._optimism(), self.redrawn
        return paired_statistics(self.metric, self.held, self.scores, *found)

    def corrected(self, one: Scored) -> Estimate:
        """The winner's score on any metric, less the optimism of the choice."""
        metric, score, candidate = one.metric, one.scores.mean[self.best], self.best
        value, method = self._out_of_bag(one.scores), "bootstrap bias correction"
        if (y_pred := self._cross_fitted(metric)) is not None:
            # A ranking metric has chosen the winner on all rows, which only the draws allow for.
            selection = 0 if self.metric.needs == "values" else value - score
            [one] = with_intervals(one.held, [metric.measure(one.held, y_pred)], y_pred, [one])
            value, candidate, method = one.scores.mean[0] + selection, 0, "cross-fitted threshold"
        if metric is self.metric:
            value = score - metric.sign * self.statistics["luck"]
        found = one.estimate(candidate, float(np.clip(value, metric.low, metric.high)))
        return found if np.isnan(found.low) else replace(found, method=f"{method}; {found.method}")

    def by_model(self, grid: Grid, finishers: np.ndarray) -> tuple[ModelBest, ...]:
        """Of the models that have a candidate among the `finishers`."""
        models = np.unique(grid.models[finishers]).tolist()
        names = [grid.names[model] for model in models]
        if len(models) == 1:
            return (ModelBest(names[0], self.best, None),)
        members = [np.flatnonzero(grid.models == model) for model in models]
        choices = list(map(self.among, members))
        statistics = [each.statistics for each in choices]
        differences = differences_from(models.index(grid.models[self.best]), statistics)
        winners = (int(own[each.best]) for own, each in zip(members, choices, strict=True))
        return tuple(map(ModelBest, names, winners, differences))

    def _optimism(self) -> float:
        metric, score = self.metric, self.scores.mean[self.best]
        if self.bootstrap is None:
            return 0.0
        value = self._out_of_bag(self.scores)
        if (y_pred := self._cross_fitted(metric)) is not None:
            # Parts that are trained on each other share some optimism, as the draws do.
            drop = metric.measure(self.held, y_pred).mean[0] - score
            crossed = score + overlap_variance(len(self.held.sizes)) * drop
            # The draws miss the threshold's optimism, so a better score than theirs is noise.
            value = metric.sign * np.fmin(metric.sign * value, metric.sign * crossed)
        # Choosing the best cannot make its score too low, whatever the draws say.
        return max(metric.sign * (score - np.clip(value, metric.low, metric.high)), 0)

    def _out_of_bag(self, scores: FoldScores) -> float:
        assert self.bootstrap is not None
        return self.bootstrap.corrected(self.redrawn, scores.mean, scores.influence, self.best)

    def _cross_fitted(self, metric: Metric) -> np.ndarray | None:
        """(pairs, 1): each part's predictions by the candidate that the other parts choose."""
        if (fit := self.cross_fit) is None or metric.needs != "values":
            return None
        if fit.scores is None:
            return fit.values[:, [self.best]]
        return np.take_along_axis(fit.values, self.rule.choose(fit.scores)[fit.parts, None], axis=1)


def level_with(best: int, possible: np.ndarray, by_model: Sequence[ModelBest]) -> tuple[int, ...]:
    """A model's best has a paired test of its own, which the set must not contradict."""
    tested = {each.best: each.difference for each in by_model if each.difference}
    level = {c for c, found in tested.items() if np.isfinite(found.value) and not found.significant}
    return tuple(sorted((set(possible.tolist()) - {best, *tested}) | level))

"""From held-out predictions to scores, the choice, and how far both can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.data.dataset import Dataset
from runner.engines.predictions import Predictions
from runner.inference.baseline import prior, priors_by_split
from runner.inference.compare import differences_from, paired_statistics
from runner.inference.cross_fit import CrossFit
from runner.inference.estimates import Scored, baselines, estimates, with_intervals
from runner.inference.evaluation import Estimate, Evaluation, ModelBest, Nested
from runner.inference.notices import edge_notices, pooling_notices, undefined_notices
from runner.inference.race import finished, finishers_only, with_dropped, with_dropped_models
from runner.inference.selection import (
    Bootstrap,
    SelectionRule,
    make_rule,
    merits,
    overlap_variance,
    possible_winners,
)
from runner.learners.grid import Grid
from runner.messages import InputError, Message
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut, held_out_by, one_split
from runner.metrics.measure import measure, of_choices, perfect_score
from runner.metrics.metric import Metric, most_clusters
from runner.splits.plan import Plan


def check_defined(dataset: Dataset, plan: Plan, metrics: Sequence[Metric]) -> None:
    """Refuse, before any fit, a metric that the held-out rows themselves cannot define."""
    splits = plan.splits
    held_out = splits.pair_rows[: splits.offsets[len(plan.main)]]
    if np.ptp(dataset.y[plan.train[held_out]]):
        return
    held = held_out_by(dataset, plan, plan.main, 1)
    for metric in metrics:
        if np.isnan(perfect_score(metric, held)):
            raise InputError(
                f"scoring={metric.name} is not defined on the held-out rows, whose target has "
                "only one value. Hold out more rows, or use another metric."
            )


def evaluate(
    dataset: Dataset,
    plan: Plan,
    grid: Grid,
    metrics: Sequence[Metric],
    predictions: Predictions,
    select: str,
    seed: int,
    cross_fitted: CrossFit | None = None,
    baseline_class: int | None = None,
) -> Evaluation:
    """Score every candidate and choose one, from the training rows alone.

    Parameters
    ----------
    cross_fitted
        For the correction, where the predictions are at thresholds tuned on these very rows.
    baseline_class
        What the baseline predicts, if that is not the commonest class.

    Raises
    ------
    InputError
        If there is a choice to make, and the first metric is undefined for every candidate.
    """
    first, clusters = metrics[0], most_clusters(metrics)
    held = held_out_by(dataset, plan, plan.main, clusters)
    inner = [
        held_out_by(dataset, plan, fold.inner, 1 if select == "best" else clusters)
        for fold in plan.outer
    ]
    results = measure([(m, held) for m in metrics] + [(first, each) for each in inner], predictions)
    races = [plan.main] * len(metrics) + [fold.inner for fold in plan.outer]
    results = list(map(finishers_only, results, (finished(predictions, each) for each in races)))
    finishers = finished(predictions, plan.main)
    scores, inner_scores = results[0], results[len(metrics) :]
    if len(grid) > 1 and np.isnan(scores.mean).all():
        start = f"scoring={first.name} is undefined for every candidate: "
        raise InputError(Message(start, scores.reason, ". Use another metric, or another model."))

    chance = baselines(metrics, held, priors_by_split(dataset, plan, held), baseline_class)
    scored = with_intervals(held, results[: len(metrics)], predictions.values[held.pairs], chance)
    rule = make_rule(select, first.sign, held, scores, grid)
    resample = (len(grid) > 1 or cross_fitted is not None) and len(held.clusters) > 1
    bootstrap = Bootstrap.of(held.clusters.shares, len(held.sizes), seed) if resample else None
    choice = _Choice.of(first, held, scores, rule, bootstrap, cross_fitted)
    best = choice.best

    corrected = nested = None
    if bootstrap is not None:
        corrected = {one.metric.name: choice.corrected(one, bootstrap) for one in scored}
    if plan.outer:
        choices = tuple(
            int(make_rule(select, first.sign, rows, each, grid).choose(each.mean))
            for rows, each in zip(inner, inner_scores, strict=True)
        )
        nested = _nested(dataset, plan, predictions, choices, inner_scores, chance)
    tables = {one.metric.name: one.table(best) for one in scored}
    tables = with_dropped(tables, dataset, plan, metrics, predictions)
    folds_run = None if predictions.ran is None else predictions.ran[: len(plan.main)].sum(axis=0)
    by_model = _by_model(grid, scored[0], rule, bootstrap, cross_fitted, best, finishers)
    if folds_run is not None:
        by_model = with_dropped_models(by_model, grid, first, tables[first.name].mean, folds_run)
    training = training_scores(dataset, plan, metrics, predictions.training)
    guessing = paired_statistics(first, held, chance[0].scores)
    against_baseline = differences_from(0, [guessing, choice.statistics])[1]
    return Evaluation(
        scores=tables,
        best=best,
        level_with_best=_level_with(best, possible_winners(first, held, scores, seed), by_model),
        by_model=by_model,
        corrected=corrected,
        baseline=estimates(chance),
        against_baseline=against_baseline
        if np.isfinite([guessing["score"], scores.mean[best]]).all()
        else None,
        nested=nested,
        training_scores={name: np.where(finishers, of, np.nan) for name, of in training.items()},
        error_shapes={one.metric.name: one.shape(best) for one in scored},
        evidence=choice.statistics,
        notices=edge_notices(grid, merits(first.sign, scores.mean))
        + pooling_notices(scored, best)
        + undefined_notices(scored if finishers.all() else _among(scored, finishers)),
        folds_run=folds_run,
    )


def score_test(
    dataset: Dataset,
    plan: Plan,
    metrics: Sequence[Metric],
    tested: Predictions,
    evaluation: Evaluation | None = None,
) -> dict[str, Estimate]:
    """The final model's scores, less any that are undefined (AUC of one class).

    The intervals allow for the tails and the persistence of the errors in `evaluation`.
    """
    held = one_split(dataset, plan, plan.test, most_clusters(metrics))
    chance = baselines(metrics, held, prior(dataset, dataset.y[plan.train])[None])
    results = measure([(metric, held) for metric in metrics], tested)
    known = evaluation.error_shapes if evaluation else None
    return estimates(with_intervals(held, results, tested.values, chance, known))


def training_scores(
    dataset: Dataset, plan: Plan, metrics: Sequence[Metric], training: Predictions | None
) -> dict[str, np.ndarray]:
    """Each candidate's scores on `Plan.training_sample`, as `validation_curve` averages them."""
    if training is None:
        return {}
    sample = plan.training_sample
    sizes = np.array([len(rows) for rows in sample.values()])
    held = one_split(dataset, plan, plan.train[np.concatenate(list(sample.values()))], 1)
    held = replace(held, sizes=sizes)
    metrics = [m for m in metrics if m.needs == "values" or training.class_scores is not None]
    # Samples of the training rows are small, and so are pooled wherever folds would be.
    whole = np.array_equal(sizes, plan.splits.train_sizes[list(sample)])
    found = {}
    for metric, scores in zip(
        metrics, measure([(m, held) for m in metrics], training), strict=True
    ):
        means = scores.folds.mean(axis=0) if whole and scores.defined.all() else scores.mean
        found[metric.name] = np.where(np.isnan(means), scores.mean, means)
    return found


@dataclass(frozen=True, eq=False)
class _Choice:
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
    ) -> "_Choice":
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
        return _Choice(metric, best, redrawn, statistics, chosen)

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


def _by_model(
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
        _Choice.of(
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


def _among(scored: Sequence[Scored], candidates: np.ndarray) -> list[Scored]:
    return [replace(one, scores=one.scores.among(candidates)) for one in scored]


def _level_with(best: int, possible: np.ndarray, by_model: Sequence[ModelBest]) -> tuple[int, ...]:
    """A model's best has a paired test of its own, which the set must not contradict."""
    tested = {each.best: each.difference for each in by_model if each.difference}
    level = {c for c, found in tested.items() if np.isfinite(found.value) and not found.significant}
    return tuple(sorted((set(possible.tolist()) - {best, *tested}) | level))


def _nested(
    dataset: Dataset,
    plan: Plan,
    predictions: Predictions,
    choices: tuple[int, ...],
    inner: Sequence[FoldScores],
    chance: Sequence[Scored],
) -> Nested:
    """Score the choice of each outer fold's inner splits on that fold."""
    metrics = [one.metric for one in chance]
    splits = np.array([fold.split for fold in plan.outer])
    held = held_out_by(dataset, plan, splits, most_clusters(metrics))
    chosen = of_choices(predictions, held, choices, metrics)
    held = replace(held, pairs=slice(None))
    scored = with_intervals(
        held, measure([(m, held) for m in metrics], chosen), chosen.values, chance
    )
    tables = {one.metric.name: one.table() for one in scored}
    return Nested(
        scores=estimates(scored),
        std={name: None if t.std is None else float(t.std[0]) for name, t in tables.items()},
        choices=choices,
        outer={name: table.folds[:, 0] for name, table in tables.items()},
        inner=np.array([scores.mean for scores in inner]),
    )

"""From the `model` settings to learners, each checked before the first fit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from runner.config.distributions import read_distribution
from runner.config.schema import JobConfig, Member
from runner.data.checks import dominant_column
from runner.data.dataset import Dataset
from runner.learners.errors import Fault, LearnerError
from runner.learners.grid import Grid, check_count
from runner.learners.inner import INNER_FOLDS
from runner.learners.learner import Learner
from runner.learners.preprocess import Preprocessing
from runner.learners.sampling import candidates, is_sampled, thinned
from runner.learners.suitability import (
    calibrated_estimators,
    check_decisions,
    check_estimator,
    check_folds,
    check_table,
)
from runner.messages import InputError, Notice
from runner.metrics.names import Metric, needs_class_scores
from runner.prepare.recipes import Recipe, models_of, recipe_for, share_out, with_k
from runner.prepare.targets import MissingExtra, build
from runner.splits.plan import Plan

_CURES: dict[Fault, str] = {
    "value": "Change it in model.estimator or model.grid.",
    "task": "Choose another model, such as model=linear, or set dataset.task.",
    "dense": "Use model=linear, naive_bayes, svm or random_forest, or a pipeline that starts with "
    "TruncatedSVD.",
    "columns": "Use preprocess=standard, or a pipeline that prepares the column.",
    "decisions": "Leave out that scorer, or the metrics of probabilities and any fixed threshold.",
    "scores": "Use a metric of predicted classes, such as accuracy or f1, and no threshold.",
    "neighbours": "Use that many neighbours or fewer.",
    "groups": "Set dataset.group, or give it another cv.",
    "calibration": "Use model=linear, or a metric that needs no probabilities, such as roc_auc.",
}


@dataclass(eq=False)
class Learners:
    """A job's learners in the making. A model that is optional and does not suit drops out."""

    config: JobConfig
    dataset: Dataset
    made: list[tuple[Member, Learner]] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    @classmethod
    def of(cls, config: JobConfig, dataset: Dataset, metrics: Sequence[Metric]) -> "Learners":
        learners = cls(config, dataset)
        for model, recipe in learners._recipes():
            with learners._trying(model):
                learners.made.append((model, learners._learner(model, recipe, metrics)))
        return learners

    def grid_for(self, plan: Plan) -> Grid:
        kept, limit = [], plan.fewest_training_rows
        for model, learner in self.made:
            cures: dict[Fault, str] = {"neighbours": f"Use k_grid=1..{limit} or fewer."}
            with self._trying(model, cures if model.is_knn else {}):
                typed = self.config.k_grid or "n_neighbors" in self._typed_names(model)
                if model.is_knn and not typed:
                    ks = (params["n_neighbors"] for params in learner.grid)
                    learner = learner.only([number for number, k in enumerate(ks) if k <= limit])
                check_folds(learner, self.dataset, plan)
                self.notices += self._notices(model, learner)
                kept.append(learner)
        if not kept:
            raise InputError(f"No model is left. {' '.join(n.message for n in self.notices)}")
        if size := self.config.search.n:
            kept = thinned(kept, size, self.config.seed)
        check_count(sum(map(len, kept)), " + ".join(f"{len(each):,} {each.name}" for each in kept))
        return Grid(tuple(_named_apart(kept)))

    def _recipes(self) -> Iterator[tuple[Member, Recipe]]:
        models, recipes = [], []
        for model in models_of(self.config):
            with self._trying(model):
                if model.max_rows and len(self.dataset) > model.max_rows:
                    raise LearnerError(f"It is too slow above {model.max_rows:,} rows.")
                recipe = recipe_for(model, self.dataset)
                _estimator(recipe)
                models.append(model)
                recipes.append(recipe)
        if self.config.models:
            recipes = share_out(Recipe.of(self.config.model), recipes)
        for model, recipe in zip(models, recipes, strict=True):
            yield model, with_k(recipe, self.config.k_grid) if model.is_knn else recipe

    def _learner(self, model: Member, recipe: Recipe, metrics: Sequence[Metric]) -> Learner:
        config, estimator = self.config, _estimator(recipe)
        typed = self._typed_names(model)
        grids = [
            {key: list(map(_grid_value, axis)) for key, axis in axes.items()}
            for axes in recipe.grids
        ]
        unnamed = "_target_" in model.estimator and not (config.models and model.name)
        learner = Learner(
            name=type(estimator).__name__ if unnamed else str(model.name),
            estimator=estimator,
            grid=tuple(candidates(estimator, grids, config.search.n, config.seed)),
            preprocessing=self._preprocessing(model),
            fixed=build({key: recipe.fixed[key] for key in recipe.fixed if key in typed}),
            simpler=model.simpler | config.model.simpler,
            seed=config.seed,
            ties=config.ties,
            calibrates=isinstance(config.threshold, float)
            or any(metric.needs == "probabilities" for metric in metrics),
            gives_decisions=any(metric.needs == "decisions" for metric in metrics),
            sampled=is_sampled(grids, config.search.n),
        )
        class_scores = needs_class_scores(metrics) or config.threshold is not None
        for example in learner.bare_examples:
            check_estimator(example, self.dataset, class_scores)
        learner = learner.suited_to(self.dataset)
        check_table(learner, self.dataset)
        for metric in (metric for metric in metrics if metric.needs == "decisions"):
            check_decisions(learner, metric.name)
        return learner

    def _preprocessing(self, model: Member) -> Preprocessing:
        name = model.preprocess or self.config.preprocess.name
        if name == "raw" or name == "given":
            return Preprocessing("none", "frame" if name == "raw" else "given")
        return Preprocessing(name, text=self.config.preprocess.text)

    def _typed_names(self, model: Member) -> set[str]:
        return Recipe.of(model).names | Recipe.of(self.config.model).names

    def _notices(self, model: Member, learner: Learner) -> Iterator[Notice]:
        for name in calibrated_estimators(learner):
            yield Notice(
                "calibrated",
                f"{name} has no probabilities, so each fit is calibrated on {INNER_FOLDS} folds "
                "of its own training rows. Its scores are those of the calibrated model.",
            )
        scaler = learner.preprocessing.scaler
        if scaler != self._preprocessing(model).scaler:
            cause = f"{type(learner.estimator).__name__} takes no negative numbers"
            yield Notice("rescaled", f"{cause}, so its number columns are min-max scaled.")
        if model.is_knn:
            yield from dominant_column(self.dataset, scaler)

    @contextmanager
    def _trying(self, model: Member, cures: dict[Fault, str] | None = None) -> Iterator[None]:
        try:
            yield
        except (LearnerError, MissingExtra) as error:
            unsuited = isinstance(error, MissingExtra) or error.fault != "value" or model.max_rows
            if model.optional and unsuited:
                self.notices.append(Notice("model_left_out", f"{model.name} is left out: {error}"))
            elif isinstance(error, LearnerError):
                raise InputError(f"{error} {(_CURES | (cures or {}))[error.fault]}") from error
            else:
                raise


def _estimator(recipe: Recipe) -> Any:
    estimator = build(recipe.fixed)
    if not (hasattr(estimator, "__sklearn_tags__") and hasattr(estimator, "get_params")):
        raise InputError(
            f"{type(estimator).__name__} must inherit from sklearn.base.BaseEstimator."
        )
    return estimator


def _grid_value(setting: Any) -> Any:
    if (typed := read_distribution(setting)) is None:
        return build(setting)
    from scipy import stats

    name, low, high = typed
    return getattr(stats, name)(low, high - low if name == "uniform" else high)  # by its width


def _named_apart(learners: list[Learner]) -> Iterator[Learner]:
    seen: Counter[str] = Counter()
    for learner in learners:
        seen[learner.name] += 1
        again = seen[learner.name]
        yield learner if again == 1 else replace(learner, name=f"{learner.name} {again}")

"""A model's estimator and axes: its recipe for the task, under what the user has set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from runner.config.passed import passed_among
from runner.config.schema import JobConfig, Member, ModelConfig
from runner.data.dataset import Dataset
from runner.data.options import Task
from runner.learners.errors import LearnerError
from runner.learners.estimators import name_hint, parameter_names
from runner.messages import InputError
from runner.prepare.targets import build

AUTO_K = range(1, 50, 2)


@dataclass(frozen=True)
class Recipe:
    """Still as settings. Candidates are the combinations of each grid, one grid after another."""

    fixed: dict[str, Any]
    grids: list[dict[str, list[Any]]]

    @classmethod
    def of(cls, model: ModelConfig) -> "Recipe":
        grids = model.grid if isinstance(model.grid, list) else [model.grid]
        if both := sorted(model.estimator.keys() & set().union(*grids)):
            raise InputError(f"{both[0]} is in both model.estimator and model.grid. Keep one.")
        return cls(model.estimator, grids)

    @property
    def names(self) -> set[str]:
        return set(self.fixed).union(*self.grids) - {"_target_", "_args_"}

    def under(self, top: "Recipe") -> "Recipe":
        """A parameter that `top` fixes leaves the grid."""
        below = [{k: axis for k, axis in grid.items() if k not in top.fixed} for grid in self.grids]
        return Recipe(self.fixed | top.fixed, [own | more for own in below for more in top.grids])

    def only(self, names: Collection[str]) -> "Recipe":
        grids = ({key: axis for key, axis in grid.items() if key in names} for grid in self.grids)
        distinct = list({repr(grid): grid for grid in grids}.values())
        return Recipe({key: to for key, to in self.fixed.items() if key in names}, distinct)


def models_of(config: JobConfig) -> Sequence[Member]:
    return config.models or [Member.model_construct(**dict(config.model))]


def task_of_objects(config: JobConfig) -> Task | Literal["auto"]:
    """As in scikit-learn, an estimator that comes as an object says what its target is."""
    objects = (each for each in passed_among(config) if isinstance(each, BaseEstimator))
    kinds = {get_tags(each).estimator_type for each in objects} - {None}  # also those in a grid
    if kinds == {"regressor"}:
        return "regression"
    return "classification" if kinds == {"classifier"} else "auto"


def recipe_for(model: ModelConfig, dataset: Dataset) -> Recipe:
    if "_target_" in model.estimator:
        return Recipe.of(model)
    if dataset.task not in model.recipes:
        cause = f"{model.name} does not do {dataset.task}, which is the task for {dataset.target}."
        raise LearnerError(cause, "task")
    for_text = dataset.has_text and dataset.task == "classification" and "text" in model.recipes
    base = model.recipes["text" if for_text else dataset.task]
    return Recipe(base.estimator, [base.grid]).under(Recipe.of(model))


def share_out(shared: Recipe, recipes: Sequence[Recipe]) -> list[Recipe]:
    """Lay each of `shared`'s parameters over those of several models that have it."""
    if "_target_" in shared.fixed:
        raise InputError(
            "model.estimator._target_ names one model, and model lists several. In a study file, "
            "make it an entry of that list."
        )
    if not shared.names:
        return list(recipes)
    estimators = [build(recipe.fixed) for recipe in recipes]
    # LightGBM takes hundreds of further names. It gets those that no model has as its own.
    own = [set(estimator.get_params()) for estimator in estimators]
    claimed = set().union(*own)
    known = [n | (set(parameter_names(e)) - claimed) for n, e in zip(own, estimators, strict=True)]
    for name in sorted(shared.names.difference(*known)):
        hint = name_hint(name, sorted(claimed))
        raise InputError(f"None of the models has a parameter {name}. {hint}")
    return [recipe.under(shared.only(names)) for recipe, names in zip(recipes, known, strict=True)]


def with_k(recipe: Recipe, k_grid: tuple[int, ...] | None) -> Recipe:
    """For the built-in kNN: K as the last axis, which varies fastest."""
    if k_grid and "n_neighbors" in recipe.names:
        raise InputError("K is set by both k_grid and n_neighbors. Keep k_grid.")
    fixed = dict(recipe.fixed)
    ks = [fixed.pop("n_neighbors")] if "n_neighbors" in fixed else list(k_grid or AUTO_K)
    grids = [dict(grid) for grid in recipe.grids]
    for grid in grids:
        grid["n_neighbors"] = grid.pop("n_neighbors", ks)
    return Recipe(fixed, grids)


def parameters_of(config: JobConfig) -> set[str]:
    """Every name that one of the job's models takes, for any task."""
    settings = []
    for model in models_of(config):
        built_in = [recipe.estimator for recipe in model.recipes.values()]
        settings += [model.estimator] if "_target_" in model.estimator else built_in
    return {name for fixed in settings for name in build(fixed).get_params()}

"""What an estimator takes and needs: from its scikit-learn tags, or else as declared here."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from sklearn.base import is_classifier
from sklearn.metrics import get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from runner.learners.estimators import Params, final_step, is_a, leaf, parts

HISTOGRAM_BOOSTING = (
    "sklearn.ensemble.HistGradientBoostingClassifier",
    "sklearn.ensemble.HistGradientBoostingRegressor",
)
LIGHTGBM, XGBOOST = "lightgbm.LGBMModel", "xgboost.XGBModel"
_TASKS = ("Classifier", "Regressor")
FORESTS = tuple(
    f"sklearn.ensemble.{kind}{task}" for kind in ("RandomForest", "ExtraTrees") for task in _TASKS
)
_BOOSTING = tuple(f"sklearn.ensemble.GradientBoosting{task}" for task in _TASKS)
_STACKING = tuple(f"sklearn.ensemble.Stacking{task}" for task in _TASKS)
_LIBRARY_BOOSTING = tuple(
    f"{library}{task}" for library in ("lightgbm.LGBM", "xgboost.XGB") for task in _TASKS
)
_TREES = (
    *(LIGHTGBM, XGBOOST, *HISTOGRAM_BOOSTING, *_BOOSTING, *FORESTS),
    "sklearn.tree.BaseDecisionTree",
)
DECISION_TREES = ("sklearn.tree.DecisionTreeClassifier", "sklearn.tree.DecisionTreeRegressor")
SUPPORT_VECTOR_MACHINES = tuple(f"sklearn.svm.{name}" for name in ("SVC", "SVR", "NuSVC", "NuSVR"))
# Their epsilon and C are in the target's unit.
_NEED_SCALED_TARGET = ("sklearn.svm.SVR", "sklearn.svm.NuSVR", "sklearn.svm.LinearSVR")

# Settings of LightGBM and XGBoost, under each of their names. With these a later round changes the
# earlier ones, or something other than n_estimators ends the run.
_BOOSTER_KINDS = ("boosting_type", "boosting", "boost", "booster")
_ADDITIVE_KINDS = (None, "gbdt", "gbrt", "goss", "gbtree")
_PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
_OVERRULE_ROUNDS = (
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
    *("num_rounds", "nrounds", "num_boost_round", "max_iter", "callbacks", "rate_drop", "one_drop"),
    *_PATIENCE,
    "pred_early_stop",
)


@dataclass(frozen=True)
class Traits:
    """What decides the preprocessing, which all of a learner's candidates share."""

    takes_missing: bool
    takes_categories: bool  # as pandas' category dtype
    is_tree: bool  # so one ordered column can stand for thousands of categories
    takes_negative: bool
    wants_counts: bool  # of words, in place of tf-idf


def traits_of(estimators: Sequence[Any]) -> Traits:
    tags = [get_tags(estimator).input_tags for estimator in estimators]
    return Traits(
        takes_missing=all(tag.allow_nan for tag in tags),
        takes_categories=all(map(takes_categories, estimators)),
        is_tree=all(is_a(estimator, *_TREES) for estimator in estimators),
        takes_negative=not any(tag.positive_only for tag in tags),
        wants_counts=any(_counts(part) for estimator in estimators for part in parts(estimator)),
    )


def takes_categories(estimator: Any) -> bool:
    if is_a(estimator, *HISTOGRAM_BOOSTING):
        return isinstance(mode := estimator.categorical_features, str) and mode == "from_dtype"
    if is_a(estimator, XGBOOST):
        return estimator.booster != "gblinear" and estimator.tree_method != "exact"
    return is_a(estimator, LIGHTGBM)


def _counts(part: Any) -> bool:
    tagged = hasattr(part, "__sklearn_tags__") and hasattr(part, "predict_proba")
    return tagged and is_classifier(part) and get_tags(part).input_tags.positive_only


def needs_scaled_target(estimator: Any) -> bool:
    return is_a(final_step(estimator), *_NEED_SCALED_TARGET)


def rounds_parameter(estimator: Any) -> str:
    """The parameter that counts its trees or its rounds of boosting; empty if it has none."""
    if is_a(estimator, *HISTOGRAM_BOOSTING, exactly=True):
        return "max_iter"
    counted = is_a(estimator, *FORESTS, *_BOOSTING, *_LIBRARY_BOOSTING, exactly=True)
    return "n_estimators" if counted else ""


def has_rounds(estimator: Any, settings: Params) -> bool:
    """Whether, with these settings, a fit with fewer rounds is the start of one with more."""
    count = settings.get(rounds_parameter(estimator))
    if not (isinstance(count, Integral) and int(count) > 0):
        return False
    return not is_a(estimator, LIGHTGBM, XGBOOST) or (
        all(settings.get(name) in _ADDITIVE_KINDS for name in _BOOSTER_KINDS)
        and not any(settings.get(name) for name in _OVERRULE_ROUNDS)
        and not callable(settings.get("objective"))
    )


def needs_eval_set(estimator: Any) -> str | None:
    """The parameter, if any, that has a booster stop early on rows handed to its `fit`."""
    params = estimator.get_params() if is_a(estimator, *_LIBRARY_BOOSTING, exactly=True) else {}
    return next((name for name in _PATIENCE if (params.get(name) or 0) > 0), None)


def frees_gil(estimator: Any) -> bool:
    """Whether it fits in compiled code that threads can run side by side."""
    estimator = getattr(estimator, "regressor", estimator)
    if is_a(estimator, *SUPPORT_VECTOR_MACHINES, exactly=True):
        # For probabilities libsvm draws from one generator, which threads would share.
        return getattr(estimator, "probability", False) is not True
    return is_a(estimator, *DECISION_TREES, *_LIBRARY_BOOSTING, exactly=True)


class ScoredByDecisions(Pipeline):
    """Marks its one step as scored by `decision_function`, although it has `predict_proba`."""


def has_probabilities(estimator: Any) -> bool:
    """Whether its class scores are probabilities. If not, any that it has are decision values."""
    return hasattr(estimator, "predict_proba") and not isinstance(estimator, ScoredByDecisions)


def has_class_scores(estimator: Any) -> bool:
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def has_positive_class(estimator: Any) -> bool:
    """Whether a threshold, a scorer or a weight inside it takes class 1 for the positive one."""
    return any(
        (leaf(key) == "pos_label" and value is None)
        or (leaf(key) == "scale_pos_weight" and value is not None)
        or (leaf(key) == "scoring" and isinstance(value, str) and value in get_scorer_names())
        for key, value in estimator.get_params().items()
    )


def is_foreign(estimator: Any) -> bool:
    """Whether a part comes from outside scikit-learn, so that its tags may not tell all."""
    homes = (type(part).__module__ for part in parts(estimator))
    return any(not home.startswith(("sklearn.", "runner.")) for home in homes)


def searches_neighbours(estimator: Any) -> bool:
    return any(hasattr(part, "kneighbors") for part in parts(estimator))


def with_library_defaults(estimator: Any) -> Any:
    """Have the boosters keep to the job's threads, stay quiet and take categories. In place."""
    for part in parts(estimator):
        if is_a(part, LIGHTGBM):
            params = part.get_params()
            if params["n_jobs"] is None:
                part.set_params(n_jobs=0)  # as many as OpenMP allows
            if not {"verbose", "verbosity"} & params.keys():
                part.set_params(verbose=-1)
        elif is_a(part, XGBOOST):
            part.set_params(enable_categorical=takes_categories(part))
        elif is_a(part, *_STACKING) and part.final_estimator is None:
            from sklearn.linear_model import LogisticRegression, RidgeCV

            # Its own default. Left unset, it shows no `predict` until it is fitted.
            part.final_estimator = LogisticRegression() if is_classifier(part) else RidgeCV()
    return estimator

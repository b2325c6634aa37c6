"""What result.json says of each of a job's models."""

from typing import Any

from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.job import Job
from runner.learners.estimators import readable
from runner.learners.learner import Learner
from runner.learners.suitability import calibrated_estimators
from runner.learners.traits import needs_scaled_target
from runner.output.results.schema import ModelInfo, Preprocessing, plain

_DISTANCES = {
    **dict.fromkeys((2, "l2", "euclidean"), "Euclidean"),
    **dict.fromkeys((1, "l1", "manhattan", "cityblock"), "Manhattan"),
}


def describe_models(job: Job) -> list[ModelInfo]:
    return [
        ModelInfo(
            name=learner.name,
            estimator=type(learner.estimator).__name__,
            steps=_steps(learner.estimator),
            fixed=plain(readable(learner.fixed)),
            preprocessing=_preprocessing(learner, job.dataset),
            distances=_distances(learner.estimator, learner.grid),
            calibrated=bool(calibrated_estimators(learner)),
        )
        for learner in job.grid.learners
    ]


def _steps(estimator: Any) -> list[str]:
    steps = getattr(estimator, "steps", ())
    return [type(step).__name__ for _, step in steps if hasattr(step, "fit")]


def _preprocessing(learner: Learner, dataset: Dataset) -> Preprocessing | None:
    steps = learner.preprocessing
    if steps.form != "matrix":
        return None
    many = "target" if steps.many_categories == "target" else "one_hot"
    encodings = {many if len(of) > MAX_CATEGORIES else steps.categories for of in dataset.levels}
    return Preprocessing(
        scaler=None if steps.scaler == "none" else steps.scaler,
        imputed=steps.imputes,
        categories=sorted(encodings),
        scaled_target=learner.scales_target and needs_scaled_target(learner.estimator),
    )


def _distances(estimator: Any, grid: tuple[dict[str, Any], ...]) -> list[str]:
    """Empty unless the estimator searches neighbours."""
    if not hasattr(estimator, "kneighbors"):
        return []
    fixed, names = estimator.get_params(), dict[str, None]()
    for params in grid:
        metric, p = (params.get(key, fixed.get(key)) for key in ("metric", "p"))
        if metric == "minkowski":
            names[_DISTANCES.get(p, f"Minkowski (p = {p})")] = None
        else:
            names[_DISTANCES.get(str(metric), getattr(metric, "__name__", str(metric)))] = None
    return list(names)

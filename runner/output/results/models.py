"""What result.json says of each of a job's models."""

from typing import Any

from runner.job import Job
from runner.output.results.schema import ModelInfo, Preprocessing, plain

_DISTANCES = {
    **dict.fromkeys((2, "l2", "euclidean"), "Euclidean"),
    **dict.fromkeys((1, "l1", "manhattan", "cityblock"), "Manhattan"),
}


def describe_models(job: Job) -> list[ModelInfo]:
    grid = job.grid
    scaler = None if grid.preprocess.name == "none" else grid.preprocess.name
    return [
        ModelInfo(
            name=grid.name,
            estimator=type(grid.estimator).__name__,
            fixed=plain(job.config.model.estimator),
            preprocessing=Preprocessing(scaler=scaler),
            distances=_distances(grid.estimator, grid.params),
            calibrated=grid.calibrated,
        )
    ]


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

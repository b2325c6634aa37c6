"""A sweep's jobs, every one of them validated before the first starts."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.config.compose import make_configs
from runner.config.keys import Settings
from runner.config.request import Request
from runner.config.schema import JobConfig
from runner.config.study import k_text
from runner.config.values import shown
from runner.messages import InputError, Notice


@dataclass(frozen=True, eq=False)
class Sweep:
    request: Request
    directory: Path | None
    jobs: list[tuple[str, JobConfig]]  # with their names; only a sample if a sweeper picks them
    open_ended: bool  # a sweeper plugin picks the jobs as it goes

    def job(self, number: int, point: Settings) -> tuple[str, JobConfig]:
        if not self.open_ended:
            return self.jobs[number]
        config = _configs(self.request, [point, *_sample(self.request)])[0]
        return _name(point), _placed(config, self.directory, number)


def plan_sweep(request: Request) -> Sweep:
    if "output_dir" in request.axes:
        raise InputError("A sweep has one output_dir, and gives each job a folder in it.")
    open_ended = request.plugin("sweeper") is not None
    if not open_ended and (continuous := request.searches.keys() - request.axes.keys()):
        raise InputError(
            f"{min(continuous)} sweeps over an interval, which needs a sweeper plugin such as "
            "hydra/sweeper=optuna. List the values, or use range(start,stop,step)."
        )
    points = _sample(request) if open_ended else request.points()
    configs = _configs(request, points)
    if not open_ended:
        configs = [config.model_copy(update={"sweep_size": len(points)}) for config in configs]
    directory = configs[0].output_dir
    jobs = [
        (_name(point), _placed(config, directory, number))
        for number, (point, config) in enumerate(zip(points, configs, strict=True))
    ]
    return Sweep(request, directory, jobs, open_ended)


def _sample(request: Request) -> list[Settings]:
    """Enough jobs to show each value of each axis once."""
    first = request.first_point()
    return [first, *(first | {key: to} for key, axis in request.axes.items() for to in axis[1:])]


def _name(point: Settings) -> str:
    """What tells this job from the others."""
    words = [f"{key}={_brief(key, value)}" for key, value in point.items()]
    return " ".join(words) or "job"


def _brief(key: str, value: Any) -> str:
    if key.endswith("path") and (path := Path(str(value))).is_relative_to(Path.cwd()):
        value = path.relative_to(Path.cwd())
    if isinstance(value, float):
        value = float(f"{value:.6g}")
    if key == "k_grid":
        value = k_text(value and tuple(value))
    return shown(value, brief=True)


def _placed(config: JobConfig, directory: Path | None, number: int) -> JobConfig:
    return config.model_copy(update={"output_dir": directory and directory / str(number)})


def _configs(request: Request, points: list[Settings]) -> list[JobConfig]:
    """Where the models differ, each keeps those of the user's parameters that it has."""
    configs = make_configs(request, points)
    models = {_model(each): each for each in configs}
    given = {name for each in configs for _, part in _parts(dict(each.model)) for name in part}
    if len(models) == 1 or not given - {"_target_"}:
        return configs
    from runner.prepare.recipes import parameters_of

    known = {}
    for model, config in models.items():
        with suppress(InputError):  # as for a missing extra, which stops only that model's jobs
            known[model] = parameters_of(config)
    taken = set().union(*known.values())  # a name that no model has is refused by each
    return [_without(each, taken - known.get(_model(each), taken)) for each in configs]


def _parts(model: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    grids = model["grid"] if isinstance(model["grid"], list) else [model["grid"]]
    return [("estimator", model["estimator"]), *(("grid", grid) for grid in grids)]


def _model(config: JobConfig) -> str:
    return str(config.model.estimator.get("_target_", config.model.name))


def _without(config: JobConfig, foreign: set[str]) -> JobConfig:
    model, notices = config.model.model_dump(), list(config.notices)
    for part, parameters in _parts(model):
        for name in sorted(foreign & parameters.keys()):
            del parameters[name]
            reason = f"{_model(config)} has no such parameter"
            notices.append(Notice("set_aside", f"model.{part}.{name} is set aside: {reason}."))
    kept = config.model.model_validate(model)
    return config.model_copy(update={"model": kept, "notices": tuple(notices)})

"""What goes through `hydra.main`: Hydra's own flags, callbacks, launchers and sweepers."""

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from runner.config.keys import GROUPS, Settings
from runner.config.presets import BUILT_IN, SearchPath, as_override, quoted, spelled_out
from runner.config.request import Request
from runner.config.values import read_value
from runner.messages import InputError

_QUIET = ("hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null")
_RAISE = {"HYDRA_FULL_ERROR": "1"}  # and print no traceback


def print_information(request: Request) -> int:
    """Answer --cfg, --info or --hydra-help."""
    overrides = _as_overrides(request, request.first_point())
    return _main(request.search_path, [*request.flags, *overrides, *request.hydra])


def with_callbacks(request: Request, directory: Path | None, task: Callable[[], Any]) -> None:
    """Run one job between the calls to `hydra.callbacks`."""
    with working_folder(directory, ".hydra") as folder, env_override(_RAISE):
        overrides = [*_as_overrides(request, {}), *_QUIET, *request.hydra]
        overrides += [f"hydra.run.dir={quoted(folder)}", "hydra.mode=RUN"]
        try:
            _main(request.search_path, overrides, lambda config: task())
        except HydraException as error:
            raise InputError(f"Hydra cannot set up its callbacks: {cause_of(error)}.") from error


@contextmanager
def working_folder(directory: Path | None, name: str) -> Iterator[Path]:
    """Where Hydra and its plugins write. It is kept only if they have left something."""
    if directory is None:
        with TemporaryDirectory() as folder:
            yield Path(folder)
        return
    yield directory / name
    for record in ("multirun.yaml", "optimization_results.yaml"):  # of positions, not of values
        (directory / name / record).unlink(missing_ok=True)
    if not any((directory / name).iterdir()):
        (directory / name).rmdir()


def cause_of(error: BaseException) -> str:
    """A plugin's error in a line. One that has no text is told by its kind and its source."""
    while error.__cause__ is not None:
        error = error.__cause__
    text = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    if text:
        return f"{type(error).__name__}: {text}"
    frames = traceback.walk_tb(error.__traceback__)
    modules = [frame.f_globals.get("__name__") for frame, _ in frames]
    return f"{type(error).__name__} in {modules[-1]}" if modules else type(error).__name__


def complete_shell(arguments: Sequence[str]) -> int:
    return _main(BUILT_IN, arguments)


def launch(
    request: Request, task: Callable[[int, Settings], float], scratch: Path, own: Sequence[str]
) -> None:
    """Have Hydra's sweeper and launcher call `task` with each job's number and swept values.

    Hydra gets the positions of the values, so no text of the user's has to pass its grammar.
    """
    spaces = {
        key: request.searches.get(key) or f"choice({','.join(map(str, range(len(values))))})"
        for key, values in request.axes.items()
    } | request.searches
    names = {key: key.replace(".", "-") for key in spaces}
    fixed = {"experiment": request.fixed.get("experiment")}
    watched = request.has_callbacks  # they are the only readers of the job's settings there

    def call(config: DictConfig) -> float:
        drawn = {key: config.swept[name] for key, name in names.items()}
        point = {
            key: read_value(key, to, Path()) if key in request.searches else request.axes[key][to]
            for key, to in drawn.items()
        }
        for key, value in point.items() if watched else ():
            OmegaConf.update(config, f"{key}.name" if key in GROUPS else key, value, force_add=True)
        return task(HydraConfig.get().job.num, point)

    settings = _as_overrides(request, {}) if watched else request.search_path.choices(fixed)
    overrides = [*settings, *_QUIET, *own, *request.hydra]
    overrides += [f"hydra.sweep.dir={quoted(scratch)}", "hydra.sweep.subdir=."]
    if request.running.get("sweeper", {}).get("params"):  # among the axes now
        overrides.append("hydra.sweeper.params=null")
    overrides += [f"+swept.{names[key]}={space}" for key, space in spaces.items()]
    with env_override(_RAISE):
        _main(request.search_path, ["--multirun", "hydra.mode=MULTIRUN", *overrides], call)


def _as_overrides(request: Request, point: Settings) -> list[str]:
    settings = request.fixed | point
    own = spelled_out("model", settings.get("model")) | spelled_out("split", settings.get("split"))
    values = [f"++{k}={as_override(to)}" for k, to in (own | settings).items() if k not in GROUPS]
    return [*request.search_path.choices(settings), *values]


def _main(
    search_path: SearchPath, arguments: Sequence[str], task: Callable[[DictConfig], Any] = print
) -> int:
    def cv_runner(config: DictConfig) -> Any:
        return task(config)

    if str(Path.cwd()) not in sys.path:  # for a callback of the user's, as under `python -m`
        sys.path.append(str(Path.cwd()))
    theirs, sys.argv = sys.argv, [sys.argv[0], *arguments, *search_path.as_overrides]
    try:
        hydra.main(str(search_path.path), search_path.name, version_base="1.3")(cv_runner)()
    except SystemExit as end:  # Hydra has said why
        return int(bool(end.code))
    finally:
        sys.argv = theirs
    return 0

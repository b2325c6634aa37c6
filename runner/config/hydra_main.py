"""What goes through `hydra.main`: Hydra's own flags, launchers and sweepers."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from omegaconf import DictConfig

from runner.config.keys import GROUPS, Settings
from runner.config.presets import Library, as_override, quoted, spelled_out
from runner.config.request import Request
from runner.config.values import read_value

_QUIET = ("hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null")


def print_information(request: Request) -> int:
    """Answer --cfg, --info or --hydra-help."""
    settings = request.study | request.given | request.first_point()
    own = spelled_out("model", settings.get("model")) | spelled_out("split", settings.get("split"))
    values = [f"++{k}={as_override(to)}" for k, to in (own | settings).items() if k not in GROUPS]
    overrides = [*request.library.choices(settings).values(), *values, *request.hydra]
    return _main(request.library, [*request.flags, *overrides])


def complete_shell(arguments: Sequence[str]) -> int:
    return _main(Library(), arguments)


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
    fixed = {"experiment": (request.study | request.given).get("experiment")}

    def call(config: DictConfig) -> float:
        drawn = {key: config.swept[name] for key, name in names.items()}
        point = {
            key: read_value(key, to, Path()) if key in request.searches else request.axes[key][to]
            for key, to in drawn.items()
        }
        return task(HydraConfig.get().job.num, point)

    overrides = [*request.library.choices(fixed).values(), *_QUIET, *own, *request.hydra]
    overrides += [f"hydra.sweep.dir={quoted(scratch)}", "hydra.sweep.subdir=."]
    if request.preset(request.first_point()).hydra["sweeper"].get("params"):  # among the axes now
        overrides.append("hydra.sweeper.params=null")
    overrides += [f"+swept.{names[key]}={space}" for key, space in spaces.items()]
    with env_override({"HYDRA_FULL_ERROR": "1"}):  # raise, and print no traceback
        _main(request.library, ["--multirun", "hydra.mode=MULTIRUN", *overrides], call)


def _main(
    library: Library, arguments: Sequence[str], task: Callable[[DictConfig], Any] = print
) -> int:
    def cv_runner(config: DictConfig) -> Any:
        return task(config)

    theirs, sys.argv = sys.argv, [sys.argv[0], *arguments, *library.search_path]
    try:
        hydra.main(str(library.path), library.name, version_base="1.3")(cv_runner)()
    except SystemExit as end:  # Hydra has said why
        return int(bool(end.code))
    finally:
        sys.argv = theirs
    return 0

"""Hydra's compose API, used so that a calling application's own Hydra is left as it was."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
import hydra.version
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from runner.config.keys import Settings, flatten
from runner.messages import InputError

_HYDRA_IN_USE = threading.Lock()


def compose(path: Path, name: str, overrides: Sequence[str]) -> tuple[Settings, dict[str, Any]]:
    """The job's settings, and those of Hydra's own that say how jobs are run."""
    try:
        with _own_hydra(path):
            config = hydra.compose(name, list(overrides), return_hydra_config=True)
        own = OmegaConf.masked_copy(config.hydra, ["mode", "sweeper", "launcher", "callbacks"])
        job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        settings: Any = OmegaConf.to_container(job, resolve=True)
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        cause = str(error).split("Config search path:")[0].strip() or error.__cause__
        raise InputError(f"Hydra cannot compose the settings: {cause}") from None
    named = {"model.name": config.hydra.runtime.choices.get("model")}  # if its file gives no name
    running: Any = OmegaConf.to_container(own, enum_to_str=True)
    return named | flatten(settings), running


@contextmanager
def _own_hydra(path: Path) -> Iterator[None]:
    """Hydra has one state for the process, and no public call that sets it aside."""
    with _HYDRA_IN_USE:
        theirs = GlobalHydra.instance().hydra
        base = str(hydra.version.getbase()) if theirs else "1.3"
        GlobalHydra.instance().clear()
        try:
            with hydra.initialize_config_dir(str(path), version_base=base):
                yield
        finally:
            if theirs:
                GlobalHydra.instance().initialize(theirs)

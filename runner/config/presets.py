"""The options in conf/, composed by Hydra."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.version import VersionBase
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from runner.config.keys import GROUPS, Settings, choices_hint, flatten
from runner.messages import InputError

# A wheel carries conf/ inside the package; in a checkout it stands beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_HYDRA_IN_USE = threading.Lock()


@dataclass(frozen=True)
class Preset:
    """What the chosen options add up to, before the user's own values."""

    settings: Settings
    hydra: dict[str, Any]  # Hydra's `mode`, `sweeper` and `launcher`


@dataclass(frozen=True)
class Library:
    """Where Hydra looks for options: its --config-path, --config-name and --config-dir."""

    path: Path = CONF
    name: str = "config"
    extra: tuple[Path, ...] = ()

    @property
    def search_path(self) -> tuple[str, ...]:
        """The further folders, as an override."""
        folders = ",".join(quoted(f"file://{folder}") for folder in self.extra)
        return (f"hydra.searchpath=[{folders}]",) if folders else ()

    def options(self, group: str) -> list[str]:
        folders = (self.path, *self.extra)
        return sorted(file.stem for folder in folders for file in (folder / group).glob("*.yaml"))

    def preset(self, settings: Settings, overrides: tuple[str, ...] = ()) -> Preset:
        """Compose the options that `settings` picks, with `overrides` for Hydra itself."""
        # A user's files may be edited between two calls in a notebook; the built-in ones are not.
        compose = _compose_once if self == Library() else _compose
        return compose(self, (*self.choices(settings), *overrides))

    def choices(self, settings: Settings) -> list[str]:
        """The options that `settings` picks, as Hydra overrides."""
        picked = [group for group in GROUPS if settings.get(group) is not None]
        return [f"{group}={self._option(group, settings[group])}" for group in picked]

    def _option(self, group: str, typed: str) -> str:
        options = self.options(group)
        found = [option for option in options if option.lower() == typed.lower()]
        if len(found) > 1:
            raise InputError(f"Your {group}/{typed}.yaml has a built-in option's name. Rename it.")
        if not found:
            raise InputError(f"There is no {group}={typed}. {_option_hint(group, typed, options)}")
        return found[0]


def _option_hint(group: str, typed: str, options: list[str]) -> str:
    if group == "split" and re.fullmatch(r"\d+([:_/]\d+)+", typed):
        typed = re.sub(r"\D", "-", typed)
        cure = f"split={typed}" if typed in options else "split.test and split.validation"
        return f"YAML and Hydra read shares written like that as one number. Use {cure}."
    if "," in typed:
        return "To try several, add -m."
    if group == "dataset" and Path(typed).suffix:
        return f"For a file, use dataset.path={typed}."
    return choices_hint(typed, options)


@cache
def defaults() -> Settings:
    """The values in config.yaml itself, before any option."""
    return flatten(cast(Settings, OmegaConf.to_container(OmegaConf.load(CONF / "config.yaml"))))


def quoted(text: object) -> str:
    """Any text as the value of a Hydra override, with no interpolation in it."""
    return QuotedString(str(text).replace("${", "\\${"), Quote.single).with_quotes()


def _compose(library: Library, overrides: tuple[str, ...]) -> Preset:
    overrides += library.search_path
    try:
        with _own_hydra(library.path):
            config = hydra.compose(library.name, list(overrides), return_hydra_config=True)
        own = OmegaConf.masked_copy(config.hydra, ["mode", "sweeper", "launcher"])
        job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        settings = cast(Settings, OmegaConf.to_container(job, resolve=True))
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        cause = str(error).split("Config search path:")[0].strip() or error.__cause__
        raise InputError(f"Hydra cannot compose the settings: {cause}") from None
    return Preset(flatten(settings), cast(Settings, OmegaConf.to_container(own, enum_to_str=True)))


_compose_once = cache(_compose)


@contextmanager
def _own_hydra(path: Path) -> Iterator[None]:
    """Hydra keeps its state in globals, which may be a calling application's."""
    with _HYDRA_IN_USE:
        state, version = GlobalHydra.instance(), VersionBase.instance()
        theirs = state.hydra, version.version_base
        state.clear()
        try:
            hydra.initialize_config_dir(str(path), version_base="1.3")
            yield
        finally:
            state.hydra, version.version_base = theirs

"""The options in conf/, composed by Hydra."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

import hydra
import hydra.version
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from runner.config.keys import GROUPS, SEVERAL, Settings, choices_hint, flatten
from runner.config.limits import check_yaml, read_limited
from runner.messages import InputError

# A wheel carries conf/ inside the package; in a checkout it stands beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_RATIO = re.compile(r"\d+(\.\d+)?(-\d+(\.\d+)?){1,2}")
_HYDRA_IN_USE = threading.Lock()


@dataclass(frozen=True)
class Preset:
    """What the chosen options add up to, before the user's own values."""

    settings: Settings
    hydra: dict[str, Any]  # Hydra's `mode`, `sweeper`, `launcher` and `callbacks`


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
        compose = _compose_once if self == Library() else _compose  # a user's files may change
        preset = compose(self, (*self.choices(settings).values(), *overrides))
        kept = preset.settings
        if models := spelled_out("model", settings.get("model")):
            kept = {key: to for key, to in kept.items() if not key.startswith("model.")}
        return Preset(kept | models | spelled_out("split", settings.get("split")), preset.hydra)

    def model(self, typed: str) -> Settings:
        """The `model` keys of one option. A built-in file needs no composing, which takes 0.1 s."""
        name = self._option("model", typed)
        if self != Library():
            settings = self.preset({"model": name}).settings
        else:
            settings = defaults() | flatten({"model": _load(CONF / "model" / f"{name}.yaml")})
        return {key: to for key, to in settings.items() if key.startswith("model.")}

    def choices(self, settings: Settings) -> dict[str, str]:
        """By group, the override for each option that `settings` picks."""
        picked = [group for group in GROUPS if settings.get(group) is not None]
        picked = [group for group in picked if not spelled_out(group, settings[group])]
        return {group: f"{group}={self._option(group, settings[group])}" for group in picked}

    def _option(self, group: str, typed: str) -> str:
        options = self.options(group)
        found = [option for option in options if option.lower() == typed.lower()]
        if len(found) > 1:
            raise InputError(f"Your {group}/{typed}.yaml has a built-in option's name. Rename it.")
        if not found:
            raise InputError(f"There is no {group}={typed}. {_option_hint(group, typed, options)}")
        return found[0]


def spelled_out(group: str, typed: Any) -> Settings:
    """The settings of an option that needs no file: a list of models, or a ratio such as 75-25."""
    if group == "model" and isinstance(typed, list):
        return {"model.name": typed}
    if group != "split" or not _RATIO.fullmatch(str(typed)):
        return {}
    train, *validation, test = parts = [float(part) for part in typed.split("-")]
    if not train:
        raise InputError(f"split={typed} leaves no rows to train on. The training share is first.")
    shares = [round(part / sum(parts), 12) for part in (test, *validation)]
    return {"split.name": typed} | dict(
        zip(("split.test", "split.validation"), shares, strict=False)
    )


def _option_hint(group: str, typed: str, options: list[str]) -> str:
    if group == "split" and re.fullmatch(r"\d+([:_/]\d+)+", typed):
        cure = re.sub(r"\D", "-", typed)
        return f"YAML and Hydra read shares written like that as one number. Use split={cure}."
    if re.fullmatch(r"[\d.]+%?", typed) and group in ("cv", "split"):
        return f"Did you mean {'cv.n_splits' if group == 'cv' else 'split.test'}={typed}?"
    if "," in typed:
        return SEVERAL
    if group == "dataset" and Path(typed).suffix:
        return f"For a file, use dataset.path={typed}."
    return choices_hint(typed, options)


@cache
def defaults() -> Settings:
    """The values in config.yaml itself, before any option."""
    return flatten(_load(CONF / "config.yaml"))


def _load(file: Path) -> Settings:
    return cast(Settings, OmegaConf.to_container(OmegaConf.load(file)))


def check_options(folder: Path, primary: str) -> None:
    """Hold a user's options to the limits of a study, since Hydra has none."""
    files = [folder / f"{primary}.yaml"]
    files += [file for group in (*GROUPS, "hydra") for file in (folder / group).rglob("*.yaml")]
    for file in files if folder != CONF else ():
        with suppress(OSError, YAMLError):  # Hydra says so, if it needs that file
            check_yaml(read_limited(file), file)


def quoted(text: object) -> str:
    """Any text as the value of a Hydra override, with no interpolation in it."""
    return QuotedString(str(text).replace("${", "\\${"), Quote.single).with_quotes()


def as_override(value: Any) -> str:
    """Any plain value in Hydra's grammar."""
    if isinstance(value, list):
        return f"[{','.join(map(as_override, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{as_override(item)}' for key, item in value.items())}}}"
    return "null" if value is None else quoted(value) if isinstance(value, str) else str(value)


def _compose(library: Library, overrides: tuple[str, ...]) -> Preset:
    overrides += library.search_path
    try:
        with _own_hydra(library.path):
            config = hydra.compose(library.name, list(overrides), return_hydra_config=True)
        own = OmegaConf.masked_copy(config.hydra, ["mode", "sweeper", "launcher", "callbacks"])
        job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        settings = cast(Settings, OmegaConf.to_container(job, resolve=True))
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        cause = str(error).split("Config search path:")[0].strip() or error.__cause__
        raise InputError(f"Hydra cannot compose the settings: {cause}") from None
    named = {"model.name": config.hydra.runtime.choices.get("model")}  # if its file gives no name
    return Preset(
        named | flatten(settings), cast(Settings, OmegaConf.to_container(own, enum_to_str=True))
    )


_compose_once = cache(_compose)


@contextmanager
def _own_hydra(path: Path) -> Iterator[None]:
    """Hydra has one state for the process, which may be a calling application's."""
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

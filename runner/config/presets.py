"""The options in conf/ or in a user's folders, and what a choice of them adds up to."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf
from yaml import YAMLError

from runner.config.keys import GROUPS, SEVERAL, Settings, choices_hint, flatten
from runner.config.limits import check_yaml, read_limited
from runner.messages import InputError

# A wheel carries conf/ inside the package; in a checkout it stands beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_RATIO = re.compile(r"\d+(\.\d+)?(-\d+(\.\d+)?){1,2}")
_NEEDS_HYDRA = re.compile(r"\$\{|@package|^hydra\b", re.M)


@dataclass(frozen=True)
class Preset:
    """What the chosen options add up to, before the user's own values."""

    settings: Settings
    hydra: dict[str, Any]  # Hydra's `mode`, `sweeper`, `launcher` and `callbacks`, if it composed


@dataclass(frozen=True)
class SearchPath:
    """Where Hydra looks for options: its --config-path, --config-name and --config-dir."""

    path: Path = CONF
    name: str = "config"
    extra: tuple[Path, ...] = ()
    _composed: dict[tuple[str, ...], Preset] = field(default_factory=dict, compare=False)

    @property
    def as_overrides(self) -> tuple[str, ...]:
        """The further folders, as an override."""
        folders = ",".join(quoted(f"file://{folder}") for folder in self.extra)
        return (f"hydra.searchpath=[{folders}]",) if folders else ()

    def options(self, group: str) -> list[str]:
        folders = (self.path, *self.extra)
        return sorted(file.stem for folder in folders for file in (folder / group).glob("*.yaml"))

    def preset(self, settings: Settings, overrides: tuple[str, ...] = ()) -> Preset:
        """Compose the options that `settings` picks, with `overrides` for Hydra itself."""
        key = (*self.choices(settings), *overrides)
        if key not in self._composed:
            self._composed[key] = self._compose(key)
        preset = self._composed[key]
        kept = preset.settings
        if models := spelled_out("model", settings.get("model")):
            kept = {key: to for key, to in kept.items() if not key.startswith("model.")}
        return Preset(kept | models | spelled_out("split", settings.get("split")), preset.hydra)

    def choices(self, settings: Settings) -> list[str]:
        """The override for each option that `settings` picks."""
        return [
            f"{group}={self._option(group, typed)}"
            for group in GROUPS
            if (typed := settings.get(group)) is not None and not spelled_out(group, typed)
        ]

    def _compose(self, overrides: tuple[str, ...]) -> Preset:
        if self == BUILT_IN and (settings := _merged(overrides)):
            return Preset(settings, {})
        from runner.config.hydra_compose import compose

        return Preset(*compose(self.path, self.name, overrides + self.as_overrides))

    def _option(self, group: str, typed: str) -> str:
        options = self.options(group)
        found = [option for option in options if option.lower() == typed.lower()]
        if len(found) > 1:
            raise InputError(f"Your {group}/{typed}.yaml has a built-in option's name. Rename it.")
        if not found:
            raise InputError(f"There is no {group}={typed}. {_option_hint(group, typed, options)}")
        return found[0]


BUILT_IN = SearchPath()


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
    keys = ("split.name", "split.test", "split.validation")
    return dict(zip(keys, [typed, *shares], strict=False))


def _option_hint(group: str, typed: str, options: list[str]) -> str:
    if group == "split" and re.fullmatch(r"\d+([:_/]\d+)+", typed):
        cure = re.sub(r"\D", "-", typed)
        return f"Use split={cure}."
    if re.fullmatch(r"[\d.]+%?", typed) and group in ("cv", "split"):
        return f"Did you mean {'cv.n_splits' if group == 'cv' else 'split.test'}={typed}?"
    if "," in typed:
        return SEVERAL
    if group == "dataset" and Path(typed).suffix:
        return f"For a file, use dataset.path={typed}."
    if group == "model":
        target = typed if "." in typed else "sklearn.linear_model.Lasso"
        return f"{choices_hint(typed, options)} For another, use model.estimator._target_={target}."
    return choices_hint(typed, options)


def defaults() -> Settings:
    """The values in config.yaml itself, before any option."""
    return _read("config")[0]


def _merged(overrides: tuple[str, ...]) -> Settings | None:
    """What Hydra would compose from conf/, where that is only one file laid over another.

    Hydra takes 0.07 s to import and 0.09 s for each combination of options: a tenth of the
    default command, and more of a sweep.
    """
    settings, includes, plain = _read("config")
    picks = [pick for entry in includes if isinstance(entry, dict) for pick in entry.items()]
    picks += [override.partition("=")[::2] for override in overrides]
    for group, option in dict(picks).items():
        if option is None:
            continue
        if group not in GROUPS or option not in BUILT_IN.options(group):
            return None
        values, includes, is_plain = _read(f"{group}/{option}")
        plain = plain and is_plain and not includes
        settings = settings | {f"{group}.name": option} | values
    return settings if plain else None


@cache
def _read(name: str) -> tuple[Settings, list[Any], bool]:
    """A built-in file's values, its defaults list, and whether it is otherwise plain YAML."""
    text = (CONF / f"{name}.yaml").read_text(encoding="utf-8")
    tree = cast(Settings, OmegaConf.to_container(OmegaConf.create(text)))
    includes, group = tree.pop("defaults", []), name.rpartition("/")[0]
    return flatten({group: tree} if group else tree), includes, not _NEEDS_HYDRA.search(text)


def check_options(folder: Path, primary: str) -> None:
    """Hold a user's options to the limits of a study, since Hydra has none."""
    files = [folder / f"{primary}.yaml"]
    files += [file for group in (*GROUPS, "hydra") for file in (folder / group).rglob("*.yaml")]
    for file in files:
        with suppress(OSError, YAMLError):  # Hydra says so, if it needs that file
            check_yaml(read_limited(file), file)


def quoted(text: object) -> str:
    """Any text as the value of a Hydra override, with no interpolation in it."""
    from hydra.core.override_parser.types import Quote, QuotedString

    return QuotedString(str(text).replace("${", "\\${"), Quote.single).with_quotes()


def as_override(value: Any) -> str:
    """Any plain value in Hydra's grammar."""
    if isinstance(value, list):
        return f"[{','.join(map(as_override, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{as_override(item)}' for key, item in value.items())}}}"
    return "null" if value is None else quoted(value) if isinstance(value, str) else str(value)

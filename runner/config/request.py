"""What the arguments ask for: a study file, `key=value` pairs and Hydra's flags."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

from runner.config.axes import MAX_JOBS, axis_values, is_search
from runner.config.keys import OPEN_KEYS, Settings, choices_hint, flatten, known_key
from runner.config.passed import into_saved
from runner.config.presets import BUILT_IN, CONF, Preset, SearchPath, as_override, check_options
from runner.config.study import check_hydra_setting, read_study
from runner.config.syntax import Bare, as_list, literal, word
from runner.config.values import read_value, shown
from runner.messages import InputError

Pairs = list[tuple[str, Any]]  # keys and values as they were typed

COMMANDS = ("plan", "ui", "compare", "predict", "sync")
_SWEPT = "hydra.sweeper.params."
_ASKING = ("cfg", "package", "info", "resolve", "hydra_help")  # flags that Hydra answers itself


@dataclass(frozen=True)
class Request:
    search_path: SearchPath
    study: Settings  # from the study file
    given: Settings  # from the command line, which wins
    hydra: tuple[str, ...]  # overrides for Hydra itself
    flags: tuple[str, ...]  # Hydra's flags that ask for information
    multirun: bool
    named: frozenset[str]  # the keys that the command line itself sets or sweeps
    axes: dict[str, list[Any]] = field(default_factory=dict)  # the values of each swept key
    searches: dict[str, str] = field(default_factory=dict)  # ranges, for a sweeper plugin

    @property
    def fixed(self) -> Settings:
        """What the user set for every job."""
        return self.study | self.given

    def points(self) -> list[Settings]:
        """The swept values of each job, in Hydra's order."""
        if (count := math.prod(map(len, self.axes.values()))) > MAX_JOBS:
            raise InputError(f"The sweep has {count:,} jobs, and the limit is {MAX_JOBS:,}.")
        return [dict(zip(self.axes, point, strict=True)) for point in product(*self.axes.values())]

    def first_point(self) -> Settings:
        return {key: values[0] for key, values in self.axes.items()}

    def plugin(self, kind: str) -> dict[str, Any] | None:
        """The settings of the "launcher" or the "sweeper", unless it is Hydra's basic one."""
        settings = self.running.get(kind)
        return settings if settings and not settings["_target_"].startswith("hydra.") else None

    @property
    def has_callbacks(self) -> bool:
        return bool(self.running.get("callbacks"))

    @property
    def running(self) -> dict[str, Any]:
        """Hydra's own settings, which are the same for every job."""
        return self.preset(self.first_point()).hydra

    def preset(self, point: Settings) -> Preset:
        return self.search_path.preset(self.fixed | point, self.hydra)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See --help.")


def read_request(arguments: Sequence[Any]) -> Request:
    """`arguments` are words of the command line, or dicts of settings, which win over those."""
    words = [str(each) for each in arguments if not isinstance(each, dict)]
    options, unknown = _parser().parse_known_intermixed_args(words)
    for flag in unknown[:1]:
        setting = f"{flag.lstrip('-').partition('=')[0]}=VALUE"
        raise InputError(f"There is no flag {flag}. A setting is written {setting}. See --help.")
    asked = {f"--{name.replace('_', '-')}": getattr(options, name) for name in _ASKING}
    flags = tuple(name if to is True else f"{name}={to}" for name, to in asked.items() if to)
    file, line = _sort_words(options.words)
    line += [pair for each in arguments if isinstance(each, dict) for pair in each.items()]
    study, line = _spelled(list(read_study(file)) if file else []), _spelled(line)
    for key, value in study:
        if _is_hydras(key) and not key.startswith(_SWEPT):
            check_hydra_setting(key, value)

    search_path, hydra = _search_path(options), _hydra_overrides(study + line)
    declared = _declared_by_preset(search_path, dict(study + line), hydra)
    sweep = dict(declared + study + line)
    mode = str(sweep.get("hydra.mode") or "").upper()
    if mode not in ("", "NULL", "RUN", "MULTIRUN"):
        raise InputError(f"There is no hydra.mode={mode}. The choices are RUN, MULTIRUN.")
    has_axes = any(key.startswith(_SWEPT) for key in sweep)
    multirun = options.multirun or mode == "MULTIRUN" or (has_axes and mode != "RUN")

    named = frozenset(key.removeprefix(_SWEPT) for key, _ in line if multirun or _SWEPT not in key)
    request = Request(search_path, {}, {}, hydra, flags, multirun, named)
    here = Path.cwd()
    _enter(request, declared, {}, here, commas_sweep=False)
    _enter(request, study, request.study, file.resolve().parent if file else here, False)
    _enter(request, line, request.given, here, commas_sweep=multirun)
    if "model" in request.given:
        request.given["model"] = into_saved(request.study.get("model"), request.given["model"])
    return request


def _enter(
    request: Request, pairs: Pairs, fixed: Settings, folder: Path, commas_sweep: bool
) -> None:
    """Add one source's values and axes. They replace what earlier sources said of their keys."""
    for typed, value in sorted(pairs, key=lambda pair: pair[0].startswith(_SWEPT)):
        declared = typed.startswith(_SWEPT) and request.multirun
        if _is_hydras(typed) and not declared:
            continue
        key = typed.removeprefix(_SWEPT)
        request.axes.pop(key, None)
        request.searches.pop(key, None)
        if (declared or commas_sweep) and is_search(value):
            request.searches[key] = str(value)
            if "interval" in value:
                continue
        values = axis_values(key, value) if declared or commas_sweep else [value]
        if len(values) > 1:
            request.axes[key] = [read_value(key, value, folder) for value in values]
        else:
            (request.given if declared else fixed)[key] = read_value(key, values[0], folder)


@cache
def _parser() -> Parser:
    parser = Parser(add_help=False, allow_abbrev=False, usage="")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--run", "-r", action="store_true")
    parser.add_argument("--config-dir", "-cd", action="append", default=[], type=Path)
    parser.add_argument("--config-path", "-cp", default=CONF, type=Path)
    parser.add_argument("--config-name", "-cn", default="config")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--package", "-p")
    parser.add_argument("--info", "-i", nargs="?", const="all")
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("--hydra-help", action="store_true")
    return parser


def _search_path(options: argparse.Namespace) -> SearchPath:
    given, name = [options.config_path, *options.config_dir], options.config_name
    if (given, name) == ([CONF], BUILT_IN.name):
        return BUILT_IN  # which keeps what it has composed; a user's files may change
    name = name.removesuffix(".yaml")
    for folder in given:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder} to take options from.")
        check_options(folder, name)
    folders = list(dict.fromkeys(folder.resolve() for folder in given))
    folders.sort(key=lambda folder: not (folder / f"{name}.yaml").exists())  # the primary's first
    return SearchPath(folders[0], name, tuple(folders[1:]))


def _sort_words(words: list[str]) -> tuple[Path | None, Pairs]:
    files, pairs = [], []
    for text in words:
        key, equals, value = text.partition("=")
        is_study = Path(text).suffix.lower() in (".yaml", ".yml")
        if is_study and (not equals or Path(text).is_file()):
            files.append(Path(text).expanduser())
        elif key and equals:
            pairs.append((key, word(value)))
        else:
            hint = _word_hint(text, words)
            raise InputError(f"{text!r} is no key=value pair, .yaml study file or command. {hint}")
    if len(files) > 1:
        raise InputError(f"Give one study file, not both {files[0]} and {files[1]}.")
    return files[0] if files else None, pairs


def _word_hint(text: str, words: list[str]) -> str:
    if any(each.startswith("=") or each.endswith("=") for each in words):
        return "Write no space on either side of =."
    before = words[: words.index(text)]
    if before and "=" in before[-1] and not Path(text).is_file():
        return f'If it belongs to the value before it, use quotes: "{before[-1]} {text}".'
    return f"For a table, use dataset.path={text}." if "." in text else choices_hint(text, COMMANDS)


def _spelled(pairs: Pairs) -> Pairs:
    """Each key as the schema spells it, and `model.grid={C:[1,2]}` as a key per parameter."""
    spelled: Pairs = []
    for typed, value in pairs:
        if _is_hydras(typed):
            spelled += _spelled_for_hydra(typed, value)
        elif (key := known_key(typed)) not in OPEN_KEYS:
            spelled.append((key, value))
        elif isinstance(parameters := literal(value or {}), dict):
            spelled += flatten(parameters, f"{key}.").items()
        elif key == "model.grid" and all(isinstance(each, dict) for each in as_list(parameters)):
            spelled.append((key, parameters))
        else:
            raise InputError(f"{key} takes parameters by name, as in {key}.C={shown(value)}.")
    return spelled


def _is_hydras(key: str) -> bool:
    return key.lstrip("+").lower().startswith(("hydra.", "hydra/"))


def _spelled_for_hydra(typed: str, value: Any) -> Pairs:
    if isinstance(value, dict):
        return _spelled([(f"{typed}.{name}", item) for name, item in value.items()])
    key = typed.lstrip("+")
    if key.lower().startswith(_SWEPT):
        return [(_SWEPT + known_key(key[len(_SWEPT) :]), value)]
    if key in ("hydra.run.dir", "hydra.sweep.dir"):
        return [("output_dir", value)]
    return [("hydra.mode" if key.lower() == "hydra.mode" else typed, value)]


def _hydra_overrides(pairs: Pairs) -> tuple[str, ...]:
    """Hydra's own settings, in its own grammar, but for the sweep, which is planned here."""
    return tuple(
        f"{key}={value if isinstance(value, Bare) else as_override(value)}"
        for key, value in dict(pairs).items()
        if _is_hydras(key) and not key.startswith((_SWEPT, "hydra.mode"))
    )


def _declared_by_preset(search_path: SearchPath, typed: Settings, hydra: tuple[str, ...]) -> Pairs:
    """The sweep that a named study or the user's own primary config declares."""
    named = axis_values("experiment", typed.get("experiment"))
    picked = {"experiment": read_value("experiment", named[0], Path())} if len(named) == 1 else {}
    own = search_path.preset(picked, hydra).hydra
    axes = own.get("sweeper", {}).get("params") or {}
    pairs = [(_SWEPT + key, word(to) if isinstance(to, str) else to) for key, to in axes.items()]
    return [("hydra.mode", own.get("mode")), *_spelled(pairs)]

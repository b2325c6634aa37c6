"""Study files: one YAML file of settings, which is also how a job's settings are saved."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from runner.config.keys import OPEN_KEYS, Settings, flatten, nest
from runner.config.presets import Library
from runner.config.relevance import idle_keys
from runner.config.schema import Experiment
from runner.config.syntax import literal, word
from runner.messages import InputError


class _Loader(yaml.SafeLoader):
    """Leaves unquoted words as they were typed, and refuses a key that stands twice."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else word("" if node.value == "~" else node.value)
        return super().construct_object(node, deep)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} stands twice", key.start_mark)
            seen.add(str(key.value))
        super().flatten_mapping(node)


class _Dumper(yaml.SafeDumper):
    """Quotes the text that would otherwise be read back as something else."""


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    plain = "," not in text and literal(word(text)) == text
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if plain else '"')


def _represent_list(dumper: yaml.SafeDumper, items: list[Any]) -> yaml.Node:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(list, _represent_list)


def read_study(file: Path) -> Iterator[tuple[str, Any]]:
    """The file's dotted keys and their values, as typed."""
    try:
        study = yaml.load(_decoded(file).expandtabs(2), _Loader) or {}
    except OSError as error:
        raise InputError(f"Cannot read the study file {file}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{file}, line {line}: {error.problem}. Check the indentation, and put quotes around "
            "a value that starts with a sign such as > or %, or holds ': '."
        ) from None
    except yaml.YAMLError:
        study = None
    if not isinstance(study, dict):
        raise InputError(f"{file} is not a study file, which holds lines such as 'cv: kfold'.")
    yield from _defaults_list(study.pop("defaults", []))
    yield from flatten(study).items()


def _decoded(file: Path) -> str:
    from charset_normalizer import from_path

    return str(from_path(file, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "\0")


def _defaults_list(entries: Any) -> Iterator[tuple[str, Any]]:
    """Hydra's way of picking options, as in `- override /cv: kfold`."""
    for entry in entries:
        if isinstance(entry, dict):
            for group, option in entry.items():
                yield group.removeprefix("override").strip(" /"), option
        elif entry not in ("_self_", "config", "/config"):
            raise InputError(f"A study file cannot include {entry!r}. Copy its keys in.")


def as_study(experiment: Experiment) -> dict[str, Any]:
    """The settings that repeat a job, in a new folder: plain values, and only those that apply."""
    skipped: Any = {"typed": True, "notices": True, "output_dir": True}
    skipped["model"] = {"recipes", "simpler"}
    settings = flatten(experiment.model_dump(mode="json", exclude=skipped))
    settings["k_grid"] = _k_text(experiment.k_grid)
    idle = idle_keys(settings).keys() | _foreign_names(settings)
    return nest(
        {key: value for key, value in settings.items() if key not in idle and _set(key, value)}
    )


def _set(key: str, value: Any) -> bool:
    return value not in (None, []) or key.startswith(OPEN_KEYS)


def _foreign_names(settings: Settings) -> set[str]:
    """Names of options from a user's --config-dir, whose values stand in the study anyway."""
    groups = ["dataset", "split", *["model"] * ("model.estimator._target_" in settings)]
    options = Library().options
    return {f"{group}.name" for group in groups if settings[f"{group}.name"] not in options(group)}


def _k_text(grid: tuple[int, ...] | None) -> str | list[int]:
    if grid is None:
        return "auto"
    step = grid[1] - grid[0] if len(grid) > 5 else 0
    if step > 0 and grid == tuple(range(grid[0], grid[0] + step * len(grid), step)):
        return f"{grid[0]}..{grid[-1]}" + (f":{step}" if step > 1 else "")
    return list(grid)


def study_text(study: dict[str, Any]) -> str:
    return yaml.dump(study, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)

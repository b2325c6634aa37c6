"""Study files: one YAML file of settings, which is also how a job's settings are saved."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from runner.config.keys import Settings, flatten, nest
from runner.config.limits import check_yaml, read_limited
from runner.config.passed import Passed, map_leaves, to_pass_again
from runner.config.presets import BUILT_IN
from runner.config.relevance import idle_keys
from runner.config.schema import DERIVED, JobConfig
from runner.config.syntax import literal, word
from runner.messages import InputError

NO_BEARING_ON_SCORES = ("n_jobs", "parallel", "tracking", "show", "report")

# Editors indent with tabs and web pages with no-break spaces. YAML takes neither.
_LAYOUT = re.compile(r"(?m)^[ \t\xa0]*((-|[\w./]+:)[ \t\xa0]+)?|(?<!\t)\t+\r?$")

# All else under `hydra` can name code to run, a file or an environment variable.
_HYDRA_CHOICE = re.compile(
    r"hydra/[\w/]+|hydra\.(mode|verbose|output_subdir|job\.name)|hydra\.(launcher|sweeper)\."
    r"(account|backend|constraint|direction|gres|mem\w*|name|partition|prefer|qos|study_name)"
)
_HYDRA_NUMBER = re.compile(r"hydra\.(job\.chdir|(launcher|sweeper)(\.[a-z]\w*)+)")


class _Loader(yaml.SafeLoader):
    """Leaves unquoted words as they were typed, and refuses a key that stands twice."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else word("null" if node.value == "~" else node.value)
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
    plain = text.isprintable() and "," not in text and literal(word(text)) == text
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if plain else '"')


def _represent_list(dumper: yaml.SafeDumper, items: list[Any]) -> yaml.Node:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(list, _represent_list)


def read_study(file: Path) -> Iterator[tuple[str, Any]]:
    """The file's dotted keys and their values, as typed."""
    try:
        text = _LAYOUT.sub(
            lambda space: space[0].expandtabs(4).replace("\xa0", " "), _decoded(file)
        )
        check_yaml(text, file)
        study = yaml.load(text, _Loader)
    except OSError as error:
        raise InputError(f"Cannot read the study file {file}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{file}, line {line}: {error.problem}. Indent with spaces, and put quotes around "
            "a value that starts with a sign such as > or %, or holds ': '."
        ) from None
    except yaml.YAMLError:
        study = None
    if not isinstance(study, dict):
        raise InputError(f"{file} is empty or not a study file, with lines such as 'cv: kfold'.")
    yield from _defaults_list(study.pop("defaults", []))
    yield from flatten(study).items()


def check_hydra_setting(key: str, value: Any) -> None:
    """A study may pick a launcher or a sweeper, and give them numbers and a few plain words."""
    name = key.lstrip("+")
    is_number = value is None or not isinstance(literal(value), str | list | dict)
    if _HYDRA_CHOICE.fullmatch(name):
        if is_number or (isinstance(value, str) and re.fullmatch(r"\w[\w:.-]*", value)):
            return
    elif _HYDRA_NUMBER.fullmatch(name) and is_number:
        return
    raise InputError(
        f"A study may not set {name}: settings of that kind can run code or write files. "
        "Give it on the command line."
    )


def _decoded(file: Path) -> str:
    from bs4 import UnicodeDammit

    encodings = ["utf-8", "windows-1252"]
    return UnicodeDammit(read_limited(file), user_encodings=encodings).unicode_markup or ""


def _defaults_list(entries: Any) -> Iterator[tuple[str, Any]]:
    """Hydra's way of picking options, as in `- override /cv: kfold`."""
    for entry in entries if isinstance(entries, list) else [entries]:
        if isinstance(entry, dict):
            for group, option in entry.items():
                yield str(group).removeprefix("override").strip(" /"), option
        elif entry not in ("_self_", "config", "/config"):
            raise InputError(f"A study file cannot include {entry!r}. Copy its keys in.")


def as_study(config: JobConfig) -> dict[str, Any]:
    """The settings that repeat a job, in a new folder: plain values, and only those that apply."""
    settings = flatten(config.model_dump(exclude={*DERIVED, "output_dir"}))
    settings["k_grid"] = k_text(config.k_grid)
    left_out = idle_keys(settings).keys() | _needless_names(settings)
    kept = [key for key in settings if key not in left_out and _says_something(key, settings[key])]
    study = nest({key: settings[key] for key in kept})
    return map_leaves(lambda each: str(each) if isinstance(each, Path | Passed) else each, study)


def _says_something(key: str, value: Any) -> bool:
    # These come with the model's name.
    if key.startswith(("model.recipes", "model.members", "model.simpler")):
        return False
    return value not in (None, ()) or key.startswith(("model.", "split."))


def _needless_names(settings: Settings) -> set[str]:
    """Options that the other keys replace, or that came from a user's --config-dir."""
    groups = ["dataset", "split", *["model"] * ("model.estimator._target_" in settings)]
    names = {f"{group}.name": BUILT_IN.options(group) for group in groups}
    foreign = {key for key, options in names.items() if settings[key] not in options}
    return foreign | ({"dataset.name"} if settings["dataset.path"] else set())


def k_text(grid: tuple[int, ...] | None) -> str | list[int]:
    if grid is None:
        return "auto"
    step = grid[1] - grid[0] if len(grid) > 5 else 0
    if step > 0 and grid == tuple(range(grid[0], grid[0] + step * len(grid), step)):
        return f"{grid[0]}..{grid[-1]}" + (f":{step}" if step > 1 else "")
    return list(grid)


def study_text(study: dict[str, Any]) -> str:
    keywords = to_pass_again(flatten(study))
    note = f"# Pass these to runner.run again: {', '.join(keywords)}.\n" if keywords else ""
    return note + yaml.dump(study, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)

"""What --help prints. The options and defaults come from conf/."""

import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from runner.config.keys import GROUPS, SECTIONS, Settings
from runner.config.presets import BUILT_IN
from runner.config.values import shown
from runner.data.options import IN_MEMORY


def program() -> str:
    """How the user started this."""
    return "cv-runner" if Path(sys.argv[0]).stem == "cv-runner" else "python -m runner"


def help_text() -> str:
    settings = BUILT_IN.preset({}).settings
    options = [_row(group, _options(group, settings)) for group in GROUPS]
    keys = [_row(part and f"{part}.", _keys(part, settings)) for part in ("", *SECTIONS)]
    template = Path(__file__).with_suffix(".txt").read_text().rstrip()
    return template.format(
        program=program(), options="\n".join(options), keys="\n".join(filter(None, keys))
    )


def _options(group: str, settings: Settings) -> list[str]:
    default = settings.get(f"{group}.name")
    options = [option for option in BUILT_IN.options(group) if option != IN_MEMORY]
    return sorted(options, key=lambda option: option != default)


def _keys(section: str, settings: Settings) -> Iterator[str]:
    for key, value in settings.items():
        part, _, leaf = key.rpartition(".")
        if part == section and leaf not in ("name", "members"):
            yield f"{leaf}={shown(value)}"


def _row(title: str, words: Iterable[str]) -> str:
    first, rest = f"  {title:13}", " " * 15
    text = "  ".join(words)
    return textwrap.fill(
        text, 100, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )

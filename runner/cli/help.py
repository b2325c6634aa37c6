"""What --help prints. The options and defaults come from conf/."""

import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from runner.config.keys import GROUPS, OPEN_KEYS, SECTIONS
from runner.config.presets import Library, defaults
from runner.config.values import shown


def program() -> str:
    """How the user started this."""
    return "cv-runner" if Path(sys.argv[0]).stem == "cv-runner" else "python -m runner"


def help_text() -> str:
    template = Path(__file__).with_suffix(".txt").read_text()
    options = "\n".join(_row(group, _options(group)) for group in GROUPS)
    keys = "\n".join(
        filter(None, (_row(part and f"{part}.", _keys(part)) for part in ("", *SECTIONS)))
    )
    return template.format(program=program(), options=options, keys=keys).rstrip()


def _options(group: str) -> list[str]:
    chosen = [
        entry[group]
        for entry in defaults()["defaults"]
        if isinstance(entry, dict) and group in entry
    ]
    return sorted(Library().options(group), key=lambda option: option not in chosen)


def _keys(section: str) -> list[str]:
    places = {key: key.rpartition(".") for key in defaults() if key not in ("defaults", *OPEN_KEYS)}
    return [
        f"{leaf}={shown(defaults()[key])}"
        for key, (part, _, leaf) in places.items()
        if part == section
    ]


def _row(title: str, words: Iterable[str]) -> str:
    first, rest = f"  {title:13}", " " * 15
    text = "  ".join(words)
    return textwrap.fill(
        text, 100, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )

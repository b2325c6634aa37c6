"""Lines, tables and numbers for a terminal."""

import os
import re
import shlex
import sys
import textwrap
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:  # the command line prints before NumPy is loaded
    from runner.output.results.schema import Score

WIDTH = 100
MARGIN = 10
UNDEFINED = "undefined"
NO_INTERVAL = "no interval"
_STEERING = ("Cc", "Cf", "Cs", "Zl", "Zp")  # controls, direction marks, surrogates, line breaks
_JOINERS = "\u200c\u200d"  # part of ordinary spelling in several scripts
_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\=+-]+")


def harmless(text: object) -> str:
    """The text with every character that could steer a terminal written as an escape."""
    if str(text).isprintable():
        return str(text)
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in _STEERING and char not in _JOINERS
        else char
        for char in str(text)
    )


def field(label: str, text: str, margin: int = MARGIN) -> list[str]:
    lines = textwrap.wrap(
        harmless(text), WIDTH - margin, break_long_words=False, break_on_hyphens=False
    )
    return [f"{'' if n else label:{margin}}{line}" for n, line in enumerate(lines)]


def fields(label: str, texts: Iterable[str]) -> list[str]:
    """Several texts under one label."""
    return [line for n, text in enumerate(texts) for line in field("" if n else label, text)]


def table(columns: Mapping[str, Sequence[object]], left: Iterable[str] = ()) -> list[str]:
    """Columns that have any content, aligned right unless they are named in `left`."""
    aligned, left = [], set(left)
    for title, values in columns.items():
        cells = [harmless(cell) for cell in (title, *values)]
        if any(cells[1:]):
            width = max(map(len, cells))
            aligned.append(
                [cell.ljust(width) if title in left else cell.rjust(width) for cell in cells]
            )
    return [f"  {'  '.join(row)}".rstrip() for row in zip(*aligned, strict=True)]


def blocks(*groups: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in groups if lines)


def clipped(value: object, length: int = 40) -> str:
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return text if len(text) <= length else f"{text[: length - 3]}..."


def distinct(values: Sequence[object], length: int) -> list[str]:
    """The values, clipped so that different ones stay different, and harmless."""
    alike = defaultdict(list)
    for whole in dict.fromkeys(clipped(value, sys.maxsize) for value in values):
        alike[clipped(whole, length)].append(whole)
    short = {}
    for start, wholes in alike.items():
        shared = os.path.commonprefix(wholes)  # noqa: RUF071 (these are no paths)
        skip = max(0, len(shared) - length // 2)  # keeps a little of what they share
        skip = shared.find(" ", skip) + 1 or skip
        for whole in wholes:
            short[whole] = clipped(f"...{whole[skip:]}", length) if wholes[1:] else start
    counts = Counter(short.values())
    for number, (whole, name) in enumerate(short.items(), 1):
        short[whole] = harmless(name if counts[name] == 1 else f"{name} #{number}")
    return [short[clipped(value, sys.maxsize)] for value in values]


def stretches(values: Sequence[object]) -> list[str]:
    """The values, with three or more consecutive integers as "1..9". No other value is implied."""
    if not all(type(value) is int for value in values):
        return distinct(values, 24)
    ordered = sorted(cast("Sequence[int]", values))
    found = []
    for _, pairs in groupby(enumerate(ordered), key=lambda pair: pair[1] - pair[0]):
        run = [str(value) for _, value in pairs]
        found += [f"{run[0]}..{run[-1]}"] if len(run) > 2 else run
    return found


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(items: Sequence[str], limit: int) -> str:
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest


def setting(params: dict[str, Any]) -> str:
    return " ".join(f"{param_title(key)}={clipped(value)}" for key, value in params.items())


def param_title(key: str) -> str:
    return "K" if key == "n_neighbors" else key


def precision(scores: "Score") -> str:
    """A format that suits the size of one score, for all the scores that stand beside it."""
    size = max(abs(each or 0) for each in (scores.value, scores.low, scores.high))
    if size >= 1e7 or 0 < size < 1e-2:
        return ".4g"
    return ".4f" if size < 10 else ".2f" if size < 1000 else ",.0f"


def number(value: float | None, spec: str) -> str:
    return "" if value is None else format(value, spec)


def score(value: float | None, spec: str) -> str:
    return number(value, spec) or UNDEFINED


def interval(scores: "Score | None", spec: str) -> str:
    if scores is None or scores.low is None or scores.high is None:
        return ""
    return f"{scores.low:{spec}} to {scores.high:{spec}}"


def shortened(path: Path) -> str:
    """The path as the user would type it from the working folder."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def command_line(words: Iterable[str]) -> str:
    """A command as this system's shell takes it. cmd.exe knows only double quotes."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(map(_quoted_for_windows, words))


def _quoted_for_windows(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # Backslashes escape only where a quote follows them, the closing one included.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'

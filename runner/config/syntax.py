"""Lists and quotes as they are typed, read without deciding yet what any word means.

Hydra's grammar refuses `données.csv` and `>50K`, and YAML turns `yes`, `007` and `1:30:2` into
other things. So words stay text until their key is known.
"""

import math
import re
from typing import Any

from runner.config.limits import check_depth

_QUOTES = {'"': '"', "'": "'", "\u201c": "\u201d", "\u2018": "\u2019"}
_TOKEN = re.compile(r"""(?:^|(?<=[,:\[{(]))\s*(?:"[^"]*"|'[^']*')|.""", re.S)
_INTEGER = re.compile(r"[-+]?\d+(_\d{3})*")
_DECIMAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.I)
_CONSTANTS = {
    "true": True,
    "false": False,
    "null": None,
    "~": None,
    "inf": math.inf,
    ".inf": math.inf,
}


class Bare(str):
    """Text that stood outside quotes, and so may still mean a number, a list or null."""


def word(text: str) -> str:
    """One value: the text inside its quotes, or else a `Bare`."""
    text = text.strip() or text  # a space or a tab may be a file's separator
    if len(text) > 1 and _QUOTES.get(text[0]) == text[-1] and text[-1] not in text[1:-1]:
        return text[1:-1]
    return Bare(text)


def split_commas(text: str) -> list[str]:
    """Cut at the commas that stand outside quotes and brackets."""
    items, depth = [list[str]()], 0
    for token in _TOKEN.findall(text):
        depth += (token in "[{(") - (token in "]})")
        check_depth(depth, "A value")
        if token == "," and depth <= 0:
            items.append([])
        else:
            items[-1].append(token)
    return ["".join(tokens) for tokens in items]


def as_list(value: Any) -> list[Any]:
    """The items of `[a,b]`, `a,b` or `a`."""
    if not isinstance(value, Bare):
        return list(value) if isinstance(value, list | tuple) else [value]
    items = split_commas(value)
    if len(items) == 1 and value[:1] + value[-1:] == "[]":
        items = split_commas(value[1:-1])
    return [word(item) for item in items if item.strip()]


def literal(value: Any) -> Any:
    """A value as Python would write it: numbers, booleans, None, lists and dicts."""
    if isinstance(value, dict):
        return {_scalar(key): literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [literal(item) for item in value]
    if not isinstance(value, Bare):
        return value
    ends, inner = value[:1] + value[-1:], value[1:-1]
    items = [item for item in split_commas(inner) if item.strip()]
    if ends in ("[]", "()"):
        return [literal(word(item)) for item in items]
    if ends == "{}":
        pairs = (item.partition(":") for item in items)
        return literal({word(key): word(item) for key, _, item in pairs})
    return None if value == "None" else _scalar(value)


def _scalar(value: Any) -> Any:
    if not isinstance(value, Bare):
        return value
    if _INTEGER.fullmatch(value):
        return int(value)
    if _DECIMAL.fullmatch(value):
        return float(value)
    return _CONSTANTS.get(value.lower(), str(value))


def is_null(value: Any) -> bool:
    return value is None or (isinstance(value, Bare) and value in ("", "null", "Null", "NULL"))

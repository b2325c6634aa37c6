"""One label that a file spells in several ways."""

import re
import unicodedata
from collections import defaultdict

import pandas as pd

_STRAY = 0.25  # of the usual spelling's count; a letter more common than that was meant
_LETTERS = {"y", "n", "m", "f"}  # which stand for words
_CODE = re.compile(r"(?!no|ok).{1,2}|(?:(.)\1+)+|.*\d.*")  # where case tells: Aa, AAbb, Tp53


def stray_spellings(counts: pd.Series) -> dict[str, str]:
    """The usual spelling of each label that differs from it only by a slip of the hand."""
    if len(counts) > 20_000:  # ids, which nobody types
        return {}
    alike = defaultdict(list)
    for label, count in counts.sort_values(ascending=False, kind="stable").items():
        alike[_visible(label).casefold()].append((label, count))
    return {
        label: usual
        for (usual, most), *others in alike.values()
        for label, count in others
        if _is_slip(_visible(label), _visible(usual), rare=count <= _STRAY * most)
    }


def _visible(label: str) -> str:
    """Without what a reader would not notice: kinds of space and accent, a closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).split()).removesuffix(".")


def _is_slip(label: str, usual: str, rare: bool) -> bool:
    """As Caps Lock or autocorrect would have it, which never turns hid into hId."""
    lower = usual.lower()
    word = not _CODE.fullmatch(lower) or (rare and (len(lower) > 2 or lower in _LETTERS))
    return label == usual or (word and {label, usual} <= set(_cases(usual)))


def _cases(label: str) -> list[str]:
    return [label.lower(), label.upper(), label.title(), label.capitalize()]


def other_spellings(label: str) -> list[str]:
    """How new rows may spell a label, slips and a reader's conversions included."""
    try:
        number = float(label)
    except ValueError:
        return [label.removesuffix("."), f"{label}.", f"{label} 00:00:00", *_cases(label)]
    return [str(number), *([str(int(number))] if number.is_integer() else [])]

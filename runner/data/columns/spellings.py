"""One label that a file spells in several ways."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

_STRAY = 0.25  # of the usual spelling's count; a letter more common than that was meant
_LETTERS = {"y", "n", "m", "f"}  # which stand for words
_CODE = re.compile(r"(?!no|ok).{1,2}|(?:(.)\1+)+|.*\d.*")  # where case tells: Aa, AAbb, Tp53


def stray_spellings(labels: Sequence[Any], counts: Iterable[int]) -> dict[Any, str]:
    """The usual spelling of each label that differs from it only by a slip of the hand."""
    if len(labels) > 20_000:  # ids, which nobody types
        return {}
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in sorted(one for one in zip(labels, counts, strict=True) if one[0]):
        alike[_visible(label).casefold()][label] += count
    return {
        label: usual
        for (usual, most), *others in map(Counter.most_common, alike.values())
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

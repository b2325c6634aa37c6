"""One label that a file spells in several ways."""

import unicodedata
from collections import defaultdict

import pandas as pd

_STRAY = 0.25  # of the usual spelling's count; more than that was typed on purpose
_SHORT_WORDS = {"no", "y", "n", "m", "f", "ok"}  # other short labels may be codes: AA, Aa, aa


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
        if _visible(label) == _visible(usual) or (count <= _STRAY * most and _recased(label, usual))
    }


def _visible(label: str) -> str:
    """Without what a reader would not notice: kinds of space and accent, a closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).split()).removesuffix(".")


def _recased(label: str, usual: str) -> bool:
    """As Caps Lock or autocorrect would have it, which never turns hid into hId."""
    label, usual = _visible(label), _visible(usual)
    word = len(usual) > 2 or usual.lower() in _SHORT_WORDS
    return word and {label, usual} <= {
        usual.lower(),
        usual.upper(),
        usual.title(),
        usual.capitalize(),
    }


def other_spellings(label: str) -> list[str]:
    """How new rows may spell a label, slips and a reader's conversions included."""
    forms = [label.lower(), label.upper(), label.title(), label.capitalize(), f"{label}."]
    try:
        number = float(label)
    except ValueError:
        return [label.removesuffix("."), f"{label} 00:00:00", *forms]
    return [str(number), *([str(int(number))] if number.is_integer() else [])]

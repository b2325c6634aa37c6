"""The report's colours. Plots are drawn in the light ones, which a page turns into variables."""

import re

THEME = {  # light, dark
    "paper": ("#ffffff", "#14181e"),
    "ink": ("#1c2430", "#e4e8ee"),
    "soft": ("#59626e", "#a3acb9"),
    "rule": ("#e4e7ec", "#2c333d"),
    "panel": ("#f5f7f9", "#1e242c"),
    "warm": ("#fdf4ec", "#33261a"),
    "grey": ("#6b7480", "#99a2af"),
    "faint": ("#c9ced6", "#4a535f"),
    "trained": ("#c3d8ee", "#2f4a68"),
    "unused": ("#eef0f3", "#232932"),
    "blue": ("#2166ac", "#6cadf0"),
    "orange": ("#d9640d", "#f59a4e"),
    "green": ("#1b9e77", "#45c9a1"),
    "pink": ("#b5489a", "#e183c9"),
    "gold": ("#d4a017", "#e6be55"),
    "sky": ("#56b4e9", "#b5e4f7"),
    "brown": ("#7a4a21", "#bd9068"),
    "violet": ("#6a51c9", "#a08df0"),
}
LIGHT = {name: light for name, (light, _) in THEME.items()}
_NAMES = {light: name for name, light in LIGHT.items()}


def themed(css: str) -> str:
    """The text with each light colour as the CSS variable that follows the reader's theme."""
    return re.sub("|".join(_NAMES), lambda colour: f"var(--{_NAMES[colour[0]]})", css)

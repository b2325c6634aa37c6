"""Jobs and page readers that the report's tests share."""

import html
import re
from functools import cache

import numpy as np
import pandas as pd

from tests.support import quick

ODD_LABELS = ["<b>x", "$\\frac{$", "猫と犬", "_مرحبا"]
ODD_TARGET = "<script>alert(1)</script>"
ODD_COLUMNS = ["<i>a</i>", "$x$", "温度"]


@cache
def job(*arguments):
    return quick(*arguments)


def odd_frame():
    random = np.random.default_rng(0)
    y = random.integers(4, size=200)
    frame = pd.DataFrame(random.normal(size=(200, 3)) + y[:, None], columns=ODD_COLUMNS)
    return frame.assign(**{ODD_TARGET: np.array(ODD_LABELS)[y]})


def many_classes(classes=500, rows_each=6):
    random = np.random.default_rng(0)
    y = np.repeat(np.arange(classes), rows_each)
    features = random.normal(size=(classes, 4))[y] + random.normal(0, 0.2, (len(y), 4))
    return features, np.array([f"kind {code}" for code in y])


def visible(markup):
    markup = re.sub(r"<style>.*?</style>", "", markup, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def table(page, name):
    """The cells of the first table with this id or class."""
    markup = re.search(rf'<table[^>]*[" ]{name}[" ].*?</table>', page, re.S).group()
    rows = re.findall(r"<tr.*?</tr>", markup, re.S)
    return [[visible(cell) for cell in re.findall(r"<t[dh]\b.*?</t[dh]>", r, re.S)] for r in rows]

"""Signs that rows are repeated measurements of subjects, although no group is declared."""

import re
from collections.abc import Iterator
from itertools import compress
from shlex import quote

import numpy as np
import pandas as pd

from runner.data.columns.matrices import number_names, of_kind
from runner.data.columns.roles import COUNTER, ID_NAME, MOSTLY_UNIQUE, NAMED_ID
from runner.data.columns.text import as_text
from runner.data.dataset import Dataset
from runner.data.table import Table
from runner.messages import Notice

_GROUP_NAME = re.compile(
    r"(?i)(subj(ect)?|patient|participant|speaker|person|user|customer|animal|individual|group"
    r"|session|household)([\W_]?(name|code|number|no|nr))?"
)
_STEM = r"^(.*\d.*)[_.-]\d{1,3}$"  # S01 of S01_3
# These keep the search to a few milliseconds on the public tables.
_ROWS, _COLUMNS, _SAMPLE_ROWS, _ROWS_OF_A_GROUP, _NEIGHBOURS = 20_000, 20, 600, 30, 3


def likely_group(dataset: Dataset, table: Table) -> Iterator[Notice]:
    """Notice a column whose rows resemble each other, so that new values of it score worse."""
    copies = dataset.groups if dataset.duplicates is None else dataset.duplicates
    rows = np.arange(min(len(dataset), _ROWS))
    rows = rows if copies is None else rows[~pd.Index(copies[rows]).duplicated()]
    types, candidates = dataset.reading["features"], list(_candidates(dataset, table, rows))
    names = np.array(number_names(types)[:_COLUMNS] + of_kind(types, "category")[:_COLUMNS], str)
    first = dataset.numbers[:, :_COLUMNS], dataset.categories[:, :_COLUMNS]
    for name, codes, named, stems in candidates:
        sample = _whole_groups(codes)
        groups = np.unique(codes[sample], return_inverse=True)[1]
        x, y = np.hstack([part[rows[sample]] for part in first]), dataset.y[rows[sample]]
        x = x[:, varied := np.fmax.reduce(x) > np.fmin.reduce(x)].astype(float)
        x = np.nan_to_num((x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0))
        y = y[:, None] if dataset.classes is None else np.equal.outer(y, np.unique(y)) * 1.0
        in_blocks = (np.diff(codes) != 0).sum() < 1.5 * codes.max()
        amount, others = name in types and types[name]["kind"] == "number", names[varied] != name
        laid_out = in_blocks or any(_is_panel(codes, other[1]) for other in candidates)
        named = named and (in_blocks or not amount)  # "household" may also be a count
        if not (named or _alike(groups, x[:, others], y, amount, laid_out)):
            continue
        known, new = _predictions(groups, x if amount else x[:, others], y, not others.all())
        losses = [np.bincount(groups, ((one - y) ** 2).sum(axis=1)) for one in (known, new)]
        worse = losses[1] - losses[0]
        # Half as much squared error again, and not in a few groups only.
        if named or worse.sum() > max(losses[0].sum() / 2, 2 * np.linalg.norm(worse)):
            yield _notice(name, stems, y, [known, new])
            return


def _candidates(dataset: Dataset, table: Table, rows: np.ndarray) -> Iterator[tuple]:
    """Columns whose labels or whole numbers repeat: name, codes, named so, coded by stem."""
    left_out = [one for one in dataset.columns if one.role == "id" or one.reason == MOSTLY_UNIQUE]
    ids = {one.name: one.reason for one in left_out if one.reason != COUNTER}
    types, head = dataset.reading["features"], dataset.numbers[:100]
    whole = list(compress(of_kind(types, "number"), ~(head > np.floor(head)).any(axis=0)))
    names = [*ids, *of_kind(types, "category"), *whole]
    named = {name for name in names if _GROUP_NAME.fullmatch(name) or ID_NAME.fullmatch(name)}
    named |= {name for name in ids if ids[name] == NAMED_ID}
    for name in sorted(names, key=lambda name: name not in named)[:_COLUMNS]:
        if name in ids:
            values = as_text(table.cells[name][dataset.source_rows[rows]]).replace("", None)
        else:
            values = dataset.features[name].take(rows)
        stems = name in ids and bool(values.iloc[:20].str.match(_STEM).all()) and values.is_unique
        codes = pd.factorize(values.str.extract(_STEM)[0] if stems else values, sort=True)[0]
        sizes, telling = np.bincount(codes + 1)[1:], name in named or stems
        repeats = (5 if telling else 10) <= len(sizes) <= 0.6 * sizes.sum() and np.median(sizes) > 1
        # Counts and levels pile up on a few values, as numbered subjects do not.
        if repeats and (telling or name not in whole or sizes.max() < len(rows) / 6):
            yield name, codes, telling, stems


def _whole_groups(codes: np.ndarray) -> np.ndarray:
    """A sample in random order, of groups that come whole unless they are large."""
    random, sizes = np.random.default_rng(0), np.bincount(codes + 1)[1:]
    turn = random.permutation(len(sizes))
    taken = turn[np.minimum(sizes, _ROWS_OF_A_GROUP)[turn].cumsum() <= _SAMPLE_ROWS]
    chances = np.zeros(len(sizes) + 1)  # the last is for rows without a group
    chances[taken] = _ROWS_OF_A_GROUP / sizes[taken]
    return random.permutation(np.flatnonzero(random.random(len(codes)) < chances[codes]))


def _is_panel(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the two name each row and most pairs occur, as with countries and years."""
    pairs = (first.max() + 1) * (second.max() + 1)
    return len(first) <= pairs <= 2 * len(first) and pd.Index(first * pairs + second).is_unique


def _alike(groups: np.ndarray, x: np.ndarray, y: np.ndarray, amount: bool, laid_out: bool) -> bool:
    """Whether a group's rows are alike as a subject's are. A count's effect is a smooth trend."""
    values, sizes = np.hstack([y, x]), np.bincount(groups)
    total = np.maximum(values.var(axis=0), 1e-300)
    means = np.array([np.bincount(groups, column) for column in values.T]) / sizes
    within = ((values - means.T[groups]) ** 2).sum(axis=0) / (len(groups) - len(sizes))
    weights = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    adjacent = (np.diff(means) ** 2 @ weights - len(weights) * within) / (2 * weights.sum())
    # Each column's share of variance between groups, and the part of it that no trend explains.
    between = 1 - within / total
    own = np.minimum(between, adjacent / total) if amount else between
    width = y.shape[1]
    if x.size and (own[width:].mean() > 0.2 or between[width:].max() > 0.999):
        return True
    return laid_out and (between - 2 * own)[:width].max() < 0.1


def _predictions(groups: np.ndarray, x: np.ndarray, y: np.ndarray, used: bool) -> list[np.ndarray]:
    """By nearest neighbours: leaving out one row, and leaving out its group."""
    same = np.equal.outer(groups, groups)
    # Where the group is `used` as a feature, two differ by as much as their one-hot columns do.
    distances = (x**2).sum(axis=1) - 2 * x @ x.T - 2 * same * used
    allowed = (np.where(out, np.inf, distances) for out in (np.eye(len(x), dtype=bool), same))
    return [y[one.argpartition(_NEIGHBOURS)[:, :_NEIGHBOURS]].mean(axis=1) for one in allowed]


def _notice(name: str, stems: bool, y: np.ndarray, predictions: list[np.ndarray]) -> Notice:
    known, new = (
        f"accuracy {(one.argmax(axis=1) == y.argmax(axis=1)).mean():.2f}"
        if y.shape[1] > 1
        else f"RMSE {np.sqrt(((one - y) ** 2).mean()):.3g}"
        for one in predictions
    )
    finding, cure = f"Rows share values of {name!r}", f"set dataset.group={quote(name)}"
    if stems:
        finding = f"Values of {name!r} differ only in their ending"
        cure = "put the common part in a column and name that in dataset.group"
    scores = f"A quick kNN model has {known} on known ones and {new} on new ones."
    cure = f"If the model is for new ones, {cure}."
    return Notice("likely_group", f"{finding}, as repeated measurements do. {scores} {cure}")

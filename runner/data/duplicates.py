"""Identical rows, which must not fall on both sides of a split."""

from dataclasses import replace

import numpy as np
import pandas as pd

from runner.data.columns.matrices import row_hashes
from runner.data.columns.reader import Reader
from runner.data.columns.roles import MOSTLY_UNIQUE
from runner.data.columns.text import spread
from runner.data.dataset import Dataset
from runner.messages import Notice

_HARMLESS_SHARE = 0.05
_FEWEST_KINDS = 20  # of row; with fewer, the columns are too coarse for rows to differ
_SHUFFLED_CELLS = 200_000
_KEEP_APART = "dataset.duplicates=keep parts them."


def row_contents(dataset: Dataset, reader: Reader) -> list[np.ndarray]:
    """All that makes two rows differ. Columns that go unused count, unless they number the rows."""
    parts = [dataset.numbers, dataset.categories, dataset.y]
    if dataset.times is not None:
        parts.append(pd.factorize(dataset.times)[0])
    for column in dataset.columns:
        if column.role in {"text", "unused"} or column.reason == MOSTLY_UNIQUE:
            cells = reader.plain.get(column.name, reader.table.cells[column.name])
            hashable = cells.dtype == "str" or reader.kind(column.name) not in ("vector", "other")
            some = cells.iloc[spread(len(cells), 50_000)]
            if hashable and (column.role == "text" or not some.is_unique):
                parts.append(pd.factorize(cells[dataset.source_rows])[0])
    return parts


def duplicate_codes(hashes: np.ndarray) -> np.ndarray | None:
    """Codes that identical rows share, in order of appearance; None if no row has a duplicate."""
    ordered = np.sort(hashes)
    return pd.factorize(hashes)[0] if (ordered[1:] == ordered[:-1]).any() else None


def settle_duplicates(dataset: Dataset, parts: list, policy: str, forward: bool) -> Dataset:
    """Apply `dataset.duplicates`. Splits that go `forward` in time cannot keep them together."""
    codes, insist = dataset.duplicates, policy == "group"
    if codes is None or policy == "keep":
        return dataset
    if policy == "drop":
        return _without_copies(dataset, codes)
    if dataset.given_test is not None:  # each file keeps its rows
        codes = pd.factorize(2 * codes + dataset.given_test)[0]
    if forward or not (_share(codes) if insist else _beyond_chance(dataset, codes, parts)):
        return dataset
    groups, effect = codes, "Duplicates stay on one side of every split"
    if dataset.groups is not None:
        groups = _joined(dataset.groups, codes)
        before, after = dataset.groups.max() + 1, groups.max() + 1
        # Rows that most groups have, such as one of zeros, say nothing about any of them.
        if after == before or (after < before / 2 and not insist):
            return dataset
        effect = f"Groups that share one stay together, which leaves {after:,} of {before:,}"
    message = f"{_share(codes):.0%} of the rows have a duplicate. {effect}; {_KEEP_APART}"
    notices = (*dataset.notices, Notice("duplicates", message))
    across = None if dataset.given_test is None else dataset.duplicates  # the two files
    by = dataset.grouped_by or "identical rows"
    return replace(dataset, groups=groups, grouped_by=by, duplicates=across, notices=notices)


def _without_copies(dataset: Dataset, codes: np.ndarray) -> Dataset:
    kept = np.flatnonzero(~pd.Series(codes).duplicated())
    by_row = ("numbers", "categories", "y", "source_rows", "given_test", "groups", "times", "folds")
    arrays = {key: getattr(dataset, key) for key in by_row}
    taken = {key: array[kept] for key, array in arrays.items() if array is not None}
    if dataset.groups is not None:
        taken["groups"] = np.unique(taken["groups"], return_inverse=True)[1]
    for key in ("features", "carried"):
        taken[key] = getattr(dataset, key).iloc[kept].reset_index(drop=True)
    message = f"{len(codes) - len(kept):,} copies of earlier rows are left out."
    notices = (*dataset.notices, Notice("duplicates", message))
    return replace(dataset, duplicates=None, notices=notices, **taken)


def _share(codes: np.ndarray | None) -> float:
    return 0.0 if codes is None else float((np.bincount(codes)[codes] > 1).mean())


def _beyond_chance(dataset: Dataset, codes: np.ndarray, parts: list[np.ndarray]) -> bool:
    """Whether many rows have a duplicate, and far fewer would if each column were shuffled."""
    if _share(codes) <= _HARMLESS_SHARE or codes.max() < _FEWEST_KINDS:
        return False
    if dataset.has_text:
        return True
    width = sum(part.size for part in parts) // len(codes)
    rows = spread(len(codes), max(5000, _SHUFFLED_CELLS // width))
    cells = np.column_stack([part[rows] for part in parts])
    shuffled = np.random.default_rng(0).permuted(cells, axis=0)
    return _share(duplicate_codes(row_hashes(shuffled))) < _share(codes[rows]) / 2


def _joined(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph

    group_of_a_copy = np.empty(codes.max() + 1, groups.dtype)
    group_of_a_copy[codes] = groups
    size = groups.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, group_of_a_copy[codes])), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][groups].astype(np.int64)

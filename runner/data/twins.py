"""Identical rows, which must not stand on both sides of a split."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from runner.data.dataset import Dataset
from runner.data.matrices import row_hashes
from runner.data.roles import MOSTLY_UNIQUE
from runner.data.values import Reader, spread
from runner.messages import Notice

_TWIN_SHARE = 0.05
_FEWEST_KINDS = 20  # of row; with fewer, the columns are too coarse for rows to differ
_SHUFFLED_CELLS = 200_000


def row_contents(dataset: Dataset, reader: Reader) -> list[np.ndarray]:
    """All that makes two rows differ. Columns that go unused count, unless they number the rows."""
    parts = [dataset.numbers, dataset.categories, dataset.y]
    if dataset.times is not None:
        parts.append(pd.factorize(dataset.times)[0])
    for column in dataset.columns:
        telling = column.role in {"text", "unused"} or column.reason == MOSTLY_UNIQUE
        if telling and reader.kind(column.name) != "vector":
            cells = reader.table.cells[column.name]
            if column.role == "text" or not cells.iloc[spread(len(cells), 50_000)].is_unique:
                parts.append(pd.factorize(cells[dataset.source_rows])[0])
    return parts


def twin_codes(hashes: np.ndarray) -> np.ndarray | None:
    """Codes that identical rows share, in order of appearance; None if no row has a twin."""
    ordered = np.sort(hashes)
    return pd.factorize(hashes)[0] if (ordered[1:] == ordered[:-1]).any() else None


def settle_twins(
    dataset: Dataset, parts: Sequence[np.ndarray], policy: str, forward: bool
) -> Dataset:
    """Apply `dataset.duplicates`. Splits that go `forward` in time cannot keep twins together."""
    if dataset.twins is None or policy == "keep":
        return dataset
    if policy == "drop":
        return _without_copies(dataset, dataset.twins)
    twins = dataset.twins
    if dataset.given_test is not None:  # each file keeps its rows
        twins = pd.factorize(2 * twins + dataset.given_test)[0]
    if forward or not (
        _beyond_chance(dataset, twins, parts) if policy == "auto" else _share(twins)
    ):
        return dataset
    return _bound(dataset, twins, insist=policy == "group")


def _without_copies(dataset: Dataset, twins: np.ndarray) -> Dataset:
    kept = np.flatnonzero(~pd.Series(twins).duplicated())
    by_row = ("numbers", "categories", "y", "source_rows", "given_test", "groups", "times", "folds")
    arrays = {key: getattr(dataset, key) for key in by_row}
    taken = {key: array[kept] for key, array in arrays.items() if array is not None}
    if dataset.groups is not None:
        taken["groups"] = np.unique(taken["groups"], return_inverse=True)[1]
    features = dataset.features.iloc[kept].reset_index(drop=True)
    notice = Notice(
        "duplicates", f"{len(twins) - len(kept):,} copies of earlier rows are left out."
    )
    taken["carried"] = dataset.carried.iloc[kept].reset_index(drop=True)
    return replace(
        dataset, features=features, twins=None, notices=(*dataset.notices, notice), **taken
    )


def _share(twins: np.ndarray | None) -> float:
    return 0.0 if twins is None else float((np.bincount(twins)[twins] > 1).mean())


def _beyond_chance(dataset: Dataset, twins: np.ndarray, parts: Sequence[np.ndarray]) -> bool:
    """Whether many rows have a twin, and far fewer would if each column were shuffled."""
    if _share(twins) <= _TWIN_SHARE or twins.max() < _FEWEST_KINDS:
        return False
    if dataset.has_text:
        return True
    width = sum(part.size for part in parts) // len(twins)
    rows = spread(len(twins), max(5000, _SHUFFLED_CELLS // width))
    cells = np.column_stack([part[rows] for part in parts])
    shuffled = np.random.default_rng(0).permuted(cells, axis=0)
    return _share(twin_codes(row_hashes(shuffled))) < _share(twins[rows]) / 2


def _bound(dataset: Dataset, twins: np.ndarray, insist: bool) -> Dataset:
    """Put identical rows, and with them their declared groups, on one side of every split."""
    groups, effect = twins, "Twins stay on one side of every split"
    if dataset.groups is not None:
        groups = _joined(dataset.groups, twins)
        before, after = dataset.groups.max() + 1, groups.max() + 1
        # Rows that most groups have, such as one of zeros, say nothing about any of them.
        if after == before or (after < before / 2 and not insist):
            return dataset
        effect = f"Groups that share one stay together, which leaves {after:,} of {before:,}"
    message = (
        f"{_share(twins):.0%} of the rows have an identical twin. {effect}; "
        "dataset.duplicates=keep parts them."
    )
    return replace(
        dataset,
        groups=groups,
        grouped_by=dataset.grouped_by or "identical rows",
        twins=dataset.twins if dataset.given_test is not None else None,  # across the two files
        notices=(*dataset.notices, Notice("duplicates", message)),
    )


def _joined(groups: np.ndarray, twins: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph

    group_of_a_twin = np.empty(twins.max() + 1, groups.dtype)
    group_of_a_twin[twins] = groups
    size = groups.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, group_of_a_twin[twins])), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][groups].astype(np.int64)

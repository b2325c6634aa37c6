"""What ties rows together: time, groups, and being copies of each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from runner.data.cells import Distinct, as_text
from runner.data.dates import to_time_of_day
from runner.data.matrices import row_hashes
from runner.data.values import Reader, spread
from runner.messages import InputError, Notice

_TWIN_SHARE = 0.05
_CHANCE_CELLS = 400_000


@dataclass(frozen=True, eq=False)
class Bonds:
    groups: np.ndarray | None
    grouped_by: str | None
    twins: np.ndarray | None = None
    notices: tuple[Notice, ...] = ()


def read_times(reader: Reader, names: Sequence[str], rows: pd.Index) -> pd.Series:
    """The time of each of `rows`, from one column or from a date and a time of day."""
    table, name = reader.table, names[0]
    numeric = reader.kind(name) == "number" and not (reader.options.date_format or names[1:])
    times = reader.read(name, "number" if numeric else "date")[0]
    if len(names) > 2:
        raise InputError(
            "dataset.time takes one column, or a date column and a time-of-day column."
        )
    if names[1:]:
        clock = Distinct.of(table.cells[names[1]])
        name, times = name if times[rows].isna().any() else names[1], times.dt.normalize()
        times = times + clock.by_row(to_time_of_day(clock.text))
    times = times[rows]
    if (gaps := times.isna() | times.isin([np.inf, -np.inf] if numeric else [])).any():
        cell = as_text(table.cells[name])[gaps.idxmax()]
        problem = f"{cell!r} is not a time, and dataset.time needs one for every row."
        raise table.fault(name, gaps.idxmax(), f"{problem} Fill it in or delete the row.")
    return times


def read_groups(reader: Reader, name: str, rows: pd.Index) -> np.ndarray:
    """Codes in the order of the sorted groups, which is the order that scikit-learn sees."""
    groups = reader.read(name, "category")[0][rows]
    if groups.isna().any():
        problem = "the group is missing, so the row could belong with any other."
        raise reader.table.fault(
            name, groups.isna().idxmax(), f"{problem} Fill it in or delete it."
        )
    codes, labels = pd.factorize(groups, sort=True)
    numbers = pd.to_numeric(pd.Series(labels.tolist()), errors="coerce")
    if numbers.isna().any():
        return codes
    return numbers.rank(method="first").to_numpy(np.int64)[codes] - 1


def twin_codes(hashes: np.ndarray) -> np.ndarray | None:
    """Codes that identical rows share, in order of appearance; None if no row has a twin."""
    ordered = np.sort(hashes)
    return pd.factorize(hashes)[0] if (ordered[1:] == ordered[:-1]).any() else None


def twin_share(codes: np.ndarray | None) -> float:
    return 0.0 if codes is None else float((np.bincount(codes)[codes] > 1).mean())


def beyond_chance(twins: np.ndarray, parts: Sequence[np.ndarray], has_text: bool) -> bool:
    """Whether many rows have a twin, and far fewer would if each column were shuffled."""
    if twin_share(twins) <= _TWIN_SHARE or twins.max() < 20:
        return False
    if has_text:
        return True
    width = sum(part.size for part in parts) // len(twins)
    rows = spread(len(twins), max(5000, _CHANCE_CELLS // width))
    shuffled = np.random.default_rng(0).permuted(np.column_stack([p[rows] for p in parts]), axis=0)
    return twin_share(twin_codes(row_hashes(shuffled))) < twin_share(twins[rows]) / 2


def bind(declared: Bonds, twins: np.ndarray, insist: bool) -> Bonds:
    """Put identical rows, and with them their declared groups, on one side of every split."""
    share = f"{twin_share(twins):.0%} of the rows have an identical twin"
    if declared.groups is None:
        message = (
            f"{share}. Twins stay on one side of every split; dataset.duplicates=keep parts them."
        )
        return Bonds(twins, "identical rows", None, (Notice("duplicates", message),))
    joined = _join(declared.groups, twins)
    before, after = declared.groups.max() + 1, joined.max() + 1
    if after == before:
        return declared
    if after < before / 2 and not insist:  # a row that every group has says nothing of any
        return Bonds(declared.groups, declared.grouped_by, twins)
    message = f"{share}. Groups that share a row stay together, which leaves {after} of {before}."
    return Bonds(joined, declared.grouped_by, None, (Notice("duplicates", message),))


def _join(groups: np.ndarray, twins: np.ndarray) -> np.ndarray:
    from scipy.sparse.csgraph import connected_components

    group_of_a_twin = np.empty(twins.max() + 1, groups.dtype)
    group_of_a_twin[twins] = groups
    size = groups.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, group_of_a_twin[twins])), shape=(size, size))
    return connected_components(links, directed=False)[1][groups].astype(np.int64)

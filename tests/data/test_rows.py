"""Time, groups, identical rows, and the notices about a table."""

import numpy as np
import pandas as pd
import pytest

from runner.config.compose import load_config
from runner.messages import InputError
from runner.prepare.job import prepare
from tests.data.support import load, load_columns, load_frame, noise, notices, orders


def test_rows_are_sorted_by_time_and_otherwise_keep_their_order():
    dataset = load_frame(noise(6).assign(t=[3, 1, 2, 1, 3, 2], y=list("ababab")), "dataset.time=t")
    assert dataset.source_rows.tolist() == [1, 3, 2, 5, 0, 4]
    assert "t" not in dataset.features


@pytest.mark.parametrize(
    "clock", [("18.00.00", "09.30.00"), ("18:00", "9:30"), ("6 PM", "9:30 am"), ("18", "9h30")]
)
def test_a_date_and_a_time_of_day_make_one_time(clock):
    columns = {"day": ["13/02/2024"] * 2, "clock": clock, "x": [0.5, 0.7], "y": ["a", "b"]}
    times = load_columns("dataset.time=[day,clock]", **columns).times
    assert list(times) == list(pd.to_datetime(["2024-02-13 09:30", "2024-02-13 18:00"]))


def test_time_zones_are_compared_as_instants():
    when = ["2024-01-01T10:00+00:00", "2024-01-01T11:00+02:00"]
    dataset = load_columns("dataset.time=t", t=when, x=[0.5, 0.7], y=["a", "b"])
    assert dataset.source_rows.tolist() == [1, 0]


@pytest.mark.parametrize("key", ["time", "group"])
def test_a_row_without_its_time_or_group_is_named(key):
    with pytest.raises(InputError, match="column 'c', data row 2"):
        load_columns(f"dataset.{key}=c", c=["1", "", "3"], x=[0.5, 0.7, 0.1], y=list("aba"))


def test_numbered_groups_sort_as_numbers():
    dataset = load_columns("dataset.group=g", g=[10, 9, 2, 9], x=[0.5, 0.7, 0.1, 0], y=list("abab"))
    assert dataset.groups.tolist() == [2, 1, 0, 1]


def tripled():
    return pd.concat([noise(100)] * 3, ignore_index=True).assign(n=range(300))


def test_copies_are_bound_together_though_each_has_its_own_number():
    dataset = load_frame(tripled())
    assert dataset.groups.tolist() == list(range(100)) * 3
    assert (dataset.grouped_by, dataset.duplicates) == ("identical rows", None)


def test_copies_can_be_kept_or_dropped():
    kept = load_frame(tripled(), "dataset.duplicates=keep")
    assert kept.groups is None
    assert kept.duplicates.tolist() == list(range(100)) * 3
    assert load_frame(tripled(), "dataset.duplicates=drop").source_rows.tolist() == list(range(100))


@pytest.mark.parametrize("columns", [3, 10])
def test_duplicates_that_chance_explains_stay_apart(columns):
    x = np.random.default_rng(0).integers(0, 2, (2000, columns))
    y = x[:, 0] ^ (np.random.default_rng(1).random(2000) < 0.15)
    assert load(data=(x, y)).groups is None
    assert load("dataset.duplicates=group", data=(x, y)).grouped_by == "identical rows"


def test_rows_that_differ_in_an_unused_column_are_no_duplicates():
    frame = tripled().assign(batch=np.repeat([1, 2, 3], 100))
    assert load_frame(frame, "dataset.drop=[batch]").duplicates is None


def test_groups_that_share_rows_are_joined():
    frame = pd.concat([noise(200), noise(200)[:20]]).assign(g=np.arange(220) // 10)
    groups = load_frame(frame, "dataset.group=g").groups
    assert groups[200:].tolist() == groups[:20].tolist()
    assert len(set(groups)) == 20


def subjects(name):
    frame = noise(150).loc[np.repeat(range(150), 4)].reset_index(drop=True)
    codes = np.random.default_rng(0).permutation(900)[:150]
    return frame.assign(x0=noise(600, seed=1)["x0"], **{name: np.repeat(codes, 4)})


def walk():
    return noise(500).assign(y=np.random.default_rng(1).normal(size=500).cumsum())


def gaps_as(value):
    return noise().assign(x1=lambda frame: frame["x1"].mask(frame.index % 10 == 0, value))


@pytest.mark.parametrize(
    ("frame", "settings", "code", "words", "cure"),
    [
        (subjects("patient_id"), [], "likely_group", "patient_id", "dataset.group=patient_id"),
        (subjects("code"), [], "likely_group", "code", "dataset.group=code"),
        (orders(), [], "likely_time", "placed", "dataset.time=placed"),
        (walk(), [], "likely_time", "cv=time_series", "cv=time_series"),
        (gaps_as(-200), [], "sentinel", "'x1'", "dataset.na_values=[-200]"),
        (noise().eval("x1 = x1 * 50"), ["preprocess=none"], "dominant_column", "x1", "model=tree"),
        (noise().eval("y = x1 > 0"), [], "target_leak", "'x1'", "dataset.drop=[x1]"),
        (noise().eval("y = x1 + x2"), [], "target_leak", "'x1', 'x2'", "dataset.drop=[x1]"),
    ],
)
def test_a_notice_names_its_cause_and_goes_when_that_is_seen_to(frame, settings, code, words, cure):
    job = ["dataset.target=y", *settings]
    assert words in notices(prepare(load_config(job), frame))[code]
    assert code not in notices(prepare(load_config([*job, cure]), frame))


@pytest.mark.parametrize("name", ["breast_cancer", "iris", "wine", "digits", "diabetes", "series"])
def test_sound_tables_get_no_notice(name):
    assert load(f"dataset={name}").notices == ()

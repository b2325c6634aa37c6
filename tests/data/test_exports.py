"""Tables in the shapes of real exports, which are easy to misread without a word."""

import numpy as np
import pandas as pd
import pytest

from runner.config.compose import load_config
from runner.learners.preprocess import Preprocessing, make_preprocessor
from runner.messages import InputError
from tests.data.support import (
    assert_same,
    load,
    load_columns,
    load_frame,
    load_text,
    noise,
    notices,
    roles,
)

ROWS = 120
SCATTERED = np.sort(np.random.default_rng(0).choice(10**6, ROWS, replace=False))


def with_column(name, cells, *arguments):
    return load_columns(*arguments, **{name: cells}, **noise(len(cells), 1))


def assert_the_pipeline_reads_alike(dataset):
    preprocess = load_config(["preprocess=none"]).preprocess
    matrix = make_preprocessor(dataset, Preprocessing(preprocess.name)).fit_transform(
        pd.read_csv("t.csv")
    )
    np.testing.assert_allclose(matrix, dataset.numbers)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("label", ["€5", "≥5", "\u22125x"])
def test_a_lone_sign_is_not_taken_for_windows_text(label, encoding):
    text = noise().assign(band=[label, "k"] * 100).to_csv(index=False)
    assert set(load_text(text.encode(encoding)).levels[0]) == {label, "k"}


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("Year", 1900 + np.arange(ROWS), "number"),
        ("age_years", np.random.default_rng(0).permutation(ROWS), "number"),
        ("ID_score", np.linspace(0.1, 7, ROWS), "number"),
        ("Reynolds number", SCATTERED, "number"),
        ("Sample code number", SCATTERED, "id"),
        ("phone", SCATTERED + 5 * 10**9, "id"),
        ("zip", ["02134", "10001", "94110-1234"] * 40, "category"),
        ("zipcode", [98001, 98178, 98125] * 40, "category"),
        ("car", [f"m{row}x" for row in range(ROWS)], "id"),
        ("berth", [f"m{row % 100}x" for row in range(ROWS)], "unused"),
    ],
)
def test_the_role_of_a_column(name, cells, role):
    assert roles(with_column(name, cells))[name] == role
    assert roles(load_frame(noise(ROWS).assign(**{name: cells})))[name] == role


@pytest.mark.parametrize(
    "form", ["%b-%y", "%b %y", "%d-%b-%y", "%m/%Y", "%Y%m%dT%H%M%S", "%d/%b/%Y:%H:%M:%S +0000"]
)
@pytest.mark.parametrize("start", ["1964", "2005"])
def test_months_are_put_in_order(form, start):
    months = pd.date_range(start, periods=ROWS, freq="MS")
    dataset = with_column("when", months.strftime(form), "dataset.time=when")
    np.testing.assert_array_equal(dataset.times, months)
    assert_the_pipeline_reads_alike(with_column("when", months.strftime(form)))


def test_days_without_a_year_keep_their_order():
    days = pd.date_range("2023", periods=ROWS).strftime("%b-%d")
    assert with_column("when", days, "dataset.time=when").source_rows.tolist() == [*range(ROWS)]


@pytest.mark.parametrize("form", ["%H:%M", "%H:%M:%S", "%I:%M %p"])
def test_a_time_of_day_is_a_feature(form):
    dataset = with_column("time", pd.date_range("2024", periods=ROWS, freq="11min").strftime(form))
    np.testing.assert_allclose(np.diff(dataset.numbers[:, 0]), 11 * 60)
    assert "likely_time" not in notices(dataset)
    assert_the_pipeline_reads_alike(dataset)


@pytest.mark.parametrize("form", ["R$ {},50", "USD {}.50", "Rs. {}.50"])
def test_a_currency_in_letters(form):
    dataset = with_column("price", [form.format(3 * row) for row in range(ROWS)])
    np.testing.assert_array_equal(dataset.numbers[:, 0], 3 * np.arange(ROWS) + 0.5)
    assert_the_pipeline_reads_alike(dataset)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [(["Yes", "yes", "YES", "No", "no"], 2), (["AABB", "Aabb", "aabb"], 3), (["M", "m"], 2)],
)
def test_letter_case_parts_codes_but_not_words(labels, classes):
    assert len(load_columns(x=noise(ROWS)["x0"], y=np.resize(labels, ROWS)).classes) == classes


def test_small_counts_are_not_taken_for_classes():
    with pytest.raises(InputError, match="classes or amounts"):
        load_frame(noise(300).assign(y=np.random.default_rng(0).poisson(7, 300)))
    uneven = np.arange(13).repeat([200, 40, 12, 18, 10, 30, 4, 2, 9, 55, 3, 6, 20])
    assert load_frame(noise(len(uneven)).assign(y=uneven)).task == "classification"


def test_a_number_that_is_both_a_name_and_a_position():
    frame = noise().set_axis([1, 2, 3, 4], axis="columns")
    with pytest.raises(InputError, match="-4 is the one named 1, and -3 is '2'"):
        load("dataset.target=1", data=frame)
    assert load("dataset.target=-4", data=frame).target == "1"


def test_another_programs_format_is_named():
    with pytest.raises(InputError, match=r"\.rds files are not read"):
        load_text(b"X\n\0\0\0\3", name="t.rds")


@pytest.mark.parametrize("rows", [30, 400])
@pytest.mark.parametrize(
    "extra", ["cm,kg,1/s,", "Age?,Height?,Pulse?,Well?\n{q1},{q2},{q3},{q4}", "---,---,---,---"]
)
def test_more_rows_of_header_are_no_data(extra, rows):
    header, body = noise(rows).to_csv(index=False).split("\n", 1)
    dataset = load_text(f"{header}\n{extra}\n{body}")
    assert_same(dataset, load_frame(noise(rows)))
    assert "subheader" in notices(dataset)


@pytest.mark.parametrize("first", ["NA,NA,n/a,a", "1e5,2e5,3e5,a"])
def test_an_odd_first_row_is_data(first):
    header, body = noise(30).to_csv(index=False).split("\n", 1)
    assert len(load_text(f"{header}\n{first}\n{body}")) == 31


@pytest.mark.parametrize("rows", [30, 400])
def test_a_total_needs_no_label(rows):
    frame = noise(rows).assign(y=100 + 7 * np.arange(rows))
    text, total = frame.to_csv(index=False), frame["y"].sum()
    assert len(load_text(f"{text},,,{total}\n")) == rows
    assert len(load_text(f"{text},,,{total + 100}\n")) == rows + 1

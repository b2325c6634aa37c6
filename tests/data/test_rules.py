"""The general rules: what a column holds, which rows are a header, and what is not guessed."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from runner.data.load import load_dataset
from runner.data.new_rows import read_new_rows
from runner.data.options import DatasetOptions
from runner.learners.convert import to_frame, to_numbers
from runner.messages import InputError, public_text
from tests.data.support import load_columns, load_frame, load_text, noise, notices, roles

ROWS = 120
AMOUNTS = np.random.default_rng(0).integers(400, 2000, ROWS) / 10
MINUTES = np.random.default_rng(0).integers(1, 2000, ROWS)


def with_column(cells, *arguments, name="c"):
    return load_columns(*arguments, **{name: cells}, **noise(len(cells), 1))


def assert_numbers(cells, expected):
    """In the Dataset, in `predict` and in the saved model, on all rows and on one."""
    dataset = with_column(cells)
    new_rows, _ = read_new_rows(Path("t.csv"), json.loads(json.dumps(dataset.reading)))
    source = pd.read_csv("t.csv")
    for frame in (dataset.features, new_rows, source, source[-1:]):
        np.testing.assert_allclose(to_numbers(dataset)(frame)[:, 0], expected[-len(frame) :])
        np.testing.assert_allclose(to_frame(dataset)(frame)["c"], expected[-len(frame) :])


@pytest.mark.parametrize(
    ("last", "value"),
    [("0", 0), ("null bhp", np.nan), ("bhp", np.nan), ("7 BHP", 7), ("\uff17\uff0e5 bhp", 7.5)],
)
def test_a_column_with_a_unit_is_numbers_despite_a_cell(last, value):
    assert_numbers([*(f"{amount} bhp" for amount in AMOUNTS), last], [*AMOUNTS, value])


@pytest.mark.parametrize(
    ("spell", "seconds"),
    [
        (lambda m: f"{m // 60}h {m % 60}m".removesuffix(" 0m").removeprefix("0h "), 60),
        (lambda m: f"{m // 60} hours, {m % 60} mins", 60),
        (lambda m: f"{m // 60}:{m % 60:02}", 60),
        (lambda m: f"PT{m // 60}H{m % 60}M", 60),
        (lambda m: str(pd.Timedelta(minutes=m)), 60),
        (lambda m: str(pd.Timedelta(minutes=m).to_pytimedelta()), 60),
        (lambda m: f"{m // 60}:{m % 60:02}.0", 1),
        (lambda m: f"{m // 1200}:{m // 20 % 60:02}:{m % 20 * 3:02}".removeprefix("0:"), 3),
        (lambda m: f"{m // 12}y {m % 12}m".removeprefix("0y "), 365.25 * 86400 / 12),
        (lambda m: f"{m} min", 1),
    ],
)
def test_durations_are_seconds_unless_they_have_one_unit(spell, seconds):
    assert_numbers([spell(int(minutes)) for minutes in MINUTES], seconds * MINUTES)


@pytest.mark.parametrize(
    ("usual", "other", "rows", "message"),
    [
        ("{} kmpl", "{} km/kg", 2, "km/kg, but other cells are in kmpl"),
        ("{} kg", "{} lb", 50, "lb, but other cells are in kg"),
        ("${}", "€{}", 2, r"€, but other cells are in \$"),
    ],
)
def test_two_units_are_named(usual, other, rows, message):
    with pytest.raises(InputError, match=message):
        with_column([*map(usual.format, AMOUNTS[rows:]), *map(other.format, AMOUNTS[:rows])])


@pytest.mark.parametrize(
    "cells",
    [
        np.arange(2000) % 30,
        np.arange(2000) % 3,
        [f"{row % 9}h {row % 50}m" for row in range(2000)],
        pd.date_range("2024", periods=20).strftime("%Y-%m-%d").repeat(100),
    ],
)
def test_a_few_odd_cells_are_named_and_make_no_category(cells):
    odd = ["ask", "tbd", "see note", "~3", "x", "later"]
    with pytest.raises(InputError, match="data row 2001: 'ask' is not a"):
        with_column([*cells, *odd])


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "2", "3+"],
        ["1st", "2nd", "3rd", "4th"],
        ["1 Male", "2 Female"],
        ["2D", "3D"],
        ["3M", "6M", "XL"],
        [f"{row}{seat}" for row in range(1, 6) for seat in "ABCD"],
        [f"{hour:02}:00" for hour in range(24)],
    ],
)
def test_labels_with_digits_stay_labels(labels):
    assert with_column(np.resize(labels, ROWS)).levels == (tuple(sorted(labels)),)


def test_long_labels_that_repeat_are_no_free_text():
    random = np.random.default_rng(0)
    routes = [" > ".join(random.choice(list("ABCDEFG"), 4)) for _ in range(150)]
    assert roles(with_column(np.take(routes, random.zipf(1.2, 2000) % 150)))["c"] == "category"


def test_infinity_can_mark_a_missing_value():
    dataset = with_column([*AMOUNTS, "inf"], "dataset.na_values=inf")
    np.testing.assert_array_equal(dataset.numbers[:, 0], [*AMOUNTS, np.nan])


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("fold", np.arange(ROWS) % 5, "unused"),
        ("split", ["train", "train", "test"] * 40, "unused"),
        ("sample_weight", AMOUNTS, "unused"),
        ("fold", AMOUNTS, "number"),
        ("set", ["red", "blue"] * 60, "category"),
        ("weight", AMOUNTS, "number"),
        ("zip", AMOUNTS, "number"),
    ],
)
def test_a_name_counts_only_where_the_cells_agree(name, cells, role):
    assert roles(with_column(cells, name=name))[name] == role
    assert name in with_column(cells, f"dataset.features=[{name}]", name=name).features


@pytest.mark.parametrize("rows", [60, 400])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"Home\nregion",b,y', "{label},{label},{y}"),
        ("id,Run?,y\n,Response,Response", "{id},{label},{y}"),
        ("a,b,y\nWhere do you live?,And work?,Happy?", "{label},{label},{y}"),
        ("u\tv\ty\ncontinuous\tcontinuous\tdiscrete\n\t\tclass", "{number}\t{number}\t{y}"),
        ("name\tu\ty\nstring\td\td\nmeta\t\tclass", "n{id}\t{label}\t{y}"),
        ("gene,1,2,7,4,call", "g{id},{whole},{whole},{whole},{whole},{y}"),
        ("400nm,2020-01-01,1h", "{number},{number},{y}"),
        ("400.5,401.0,401.5,kind", "{number},{number},{number},{y}"),
    ],
)
def test_a_top_row_that_does_not_fit_its_columns_is_a_header(header, row, rows):
    random = np.random.default_rng(0)
    lines = [
        row.format(
            id=1000 + at,
            label=random.choice(["S", "N"]),
            number=random.normal(),
            whole=random.integers(-500, 900),
            y="pq"[at % 2],
        )
        for at in range(rows)
    ]
    dataset = load_text("\n".join([header, *lines]), target=-1)
    assert (len(dataset), dataset.class_names) == (rows, ("p", "q"))


@pytest.mark.parametrize("header", [True, False])
def test_a_first_row_of_a_rare_class_is_data(header):
    frame = noise().assign(y=lambda frame: frame["y"].mask(frame.index == 0, "rare"))
    assert len(load_text(frame.to_csv(index=False, header=header), target=-1)) == len(frame)


@pytest.mark.parametrize(
    "counts",
    [
        [40, 0, 0, 0, 1, 8, 16, 10, 30, 29, 55, 45, 32, 30, 28, 34, 15, 7, 13, 5, 2],
        [0] * 18 + [30] * 15,
        [9, 14, 20, 26, 31, 33, 30, 26, 22, 15, 10, 9, 70],
    ],
)
def test_grades_and_ages_are_not_taken_for_classes(counts):
    y = np.repeat(range(len(counts)), counts)
    with pytest.raises(InputError, match="classes or amounts"):
        load_frame(noise(len(y)).assign(y=y))


@pytest.mark.parametrize(
    ("common", "other", "positive", "guess"),
    [
        (["ckd"] * 2, "notckd", "ckd", False),
        (["Smoker"] * 2, "Non-smoker", "Smoker", False),
        (["relapse"] * 2, "no relapse", "relapse", False),
        (["sick"] * 2, "healthy", "sick", False),
        (["malignant"] * 2, "benign", "malignant", False),
        (["healthy"] * 2, "not healthy", "not healthy", False),
        (["left"] * 5, "right", "right", False),
        (["left"] * 2, "right", "right", True),
    ],
)
def test_the_positive_class_is_clear_or_marked_as_a_guess(common, other, positive, guess):
    dataset = load_frame(noise(ROWS).assign(y=np.resize([*common, other], ROWS)))
    assert (dataset.class_names[dataset.positive], dataset.positive_is_guess) == (positive, guess)


def panel(label, shuffled):
    """Forty units on ten occasions, each with a level of its own."""
    random = np.random.default_rng(0)
    unit, step = np.divmod(np.arange(400), 10)
    y = 5 * random.normal(size=40)[unit] + step + random.normal(size=400)
    frame = pd.DataFrame({"c": list(map(label, unit)), "step": step, "y": y})
    return frame.sample(frac=1, random_state=0) if shuffled else frame


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("label", [int, "land {}".format])
def test_a_group_is_found_without_a_telling_name(label, shuffled):
    words = notices(load_frame(panel(label, shuffled)))["likely_group"].split()
    known, new = (float(words[at + 1]) for at, word in enumerate(words) if word == "RMSE")
    assert words[-1] == "dataset.group=c."
    assert known < 2 and 4 < new < 8


@pytest.mark.parametrize("name", ["households", "household", "rooms"])
def test_a_count_is_no_group(name):
    frame = noise(1000).assign(**{name: np.random.default_rng(1).integers(50, 200, 1000)})
    frame = frame.assign(x1=frame[name] / 20 + frame["x1"], y=frame[name] / 30 + frame["x0"])
    assert "likely_group" not in notices(load_frame(frame))


@pytest.mark.parametrize(("name", "role"), [("patid", "id"), ("patient", "id"), ("week", "number")])
def test_subjects_that_are_numbered_in_order_are_no_feature(name, role):
    dataset = load_frame(noise(ROWS).assign(**{name: 1001 + np.arange(ROWS) // 3}))
    assert (roles(dataset)[name], "likely_group" in notices(dataset)) == (role, role == "id")
    lipid = np.random.default_rng(0).integers(100, 140, ROWS)
    assert roles(load_frame(noise(ROWS).assign(lipid=lipid)))["lipid"] == "number"


def test_a_cure_can_be_pasted_into_a_shell():
    frame = noise().assign(**{"Final grade (0-20)": lambda frame: frame["y"]})
    with pytest.raises(InputError) as caught:
        load_frame(frame)
    [cure] = shlex.split(str(caught.value).split("Leave it out: ")[1].removesuffix("."))
    assert len(load_frame(frame, cure).features.columns) == 3


def test_groups_of_one_row_each_are_refused():
    with pytest.raises(InputError, match=r"every row has its own 'c'.*column of its own"):
        with_column([f"S{row // 6}_{row % 6}" for row in range(ROWS)], "dataset.group=c")


@pytest.mark.parametrize("formula", ["a + b + c + d", "a * b"])
@pytest.mark.parametrize("digits", [1, 2])
def test_a_rounded_formula_is_a_leak(formula, digits):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(1, 10, (300, 5)), columns=list("abcde"))
    frame["y"] = frame.eval(formula)
    terms = ",".join(formula.split()[::2])
    assert f"dataset.drop=[{terms}]" in notices(load_frame(frame.round(digits)))["target_leak"]
    frame["y"] += random.normal(0, 0.5, 300)
    assert "target_leak" not in notices(load_frame(frame.round(digits)))


def test_carried_columns_follow_the_rows():
    Path("t.csv").write_text("t,g,site,x,y\n3,07,A,0.5,a\n1,7, B,0.7,b\n2,07,,0.1,a\n4,7,A,0.2,\n")
    named = {"time": ("t",), "group": "g", "subgroups": ("site",), "drop": ("site",)}
    dataset = load_dataset(DatasetOptions(path=Path("t.csv"), target="y", **named))
    expected = {"t": ["1", "2", "3"], "g": ["7", "07", "07"], "site": ["B", "-", "A"]}
    assert dataset.carried.fillna("-").to_dict("list") == expected


@pytest.mark.parametrize(
    ("cells", "secret", "settings"),
    [
        ([*AMOUNTS, "Alice"], "Alice", []),
        ([*(f"{amount} kg" for amount in AMOUNTS), "3 stone"], "stone", []),
        (["01/02/1984", "03/02/1984"] * 9, "1984", []),
        (["2024-01-01"] * 60 + ["Alice"], "Alice", ["dataset.time=c"]),
        (["Asthma"] * 9 + ["ASTHMA"] + ["Gout"] * 9, "ASTHMA", []),
        ([*AMOUNTS, *[-999] * 9], "999", []),
    ],
)
def test_a_quoted_cell_is_private(cells, secret, settings):
    try:
        [message] = notices(with_column(cells, *settings)).values()
    except InputError as error:
        message = error
    assert secret in str(message) and secret not in public_text(message)


def test_a_quoted_row_is_private():
    text = noise().to_csv(index=False)
    footer = notices(load_text(f"{text}Exported for Alice\n"))["footer"]
    with pytest.raises(InputError) as caught:
        load_text(f"{text}1,2,3,4,Alice\n")
    for message in (footer, caught.value):
        assert "Alice" in str(message) and "Alice" not in public_text(message)


def test_the_reading_that_a_format_1_job_stored_still_reads_new_rows():
    types = {
        "kg": {"kind": "number", "decimal": ",", "unit": "kg", "gaps": True},
        "at": {"kind": "date", "spelling": {"format": "%H:%M"}, "gaps": []},
        "cost": {"kind": "number", "decimal": ",", "unit": "", "gaps": True},
        "n": {"kind": "number"},
    }
    reading = {"options": {"na_values": []}, "named": True, "decimal": ",", "ids": []}
    Path("new.csv").write_text("kg;at;cost;n\n1,250 kg;18:05;1.200 €;2\n")
    [row] = read_new_rows(Path("new.csv"), reading | {"features": types})[0].to_numpy().tolist()
    assert row == [1.25, pd.Timestamp("1900-01-01 18:05"), 1200, 2]

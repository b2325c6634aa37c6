"""Roles of columns, the task, and the ways in which they give a wrong score."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_breast_cancer

from runner.messages import InputError
from tests.data.support import (
    load,
    load_columns,
    load_frame,
    load_text,
    noise,
    notices,
    orders,
    roles,
)
from tests.support import means, quick


def test_each_kind_of_column_gets_its_role():
    frame = orders().assign(blank=None, note=[f"some words on order {n}" for n in range(60)])
    assert roles(load_text(frame.to_csv())) == {
        "Unnamed: 0": "id",
        "order_id": "id",
        "placed": "date",
        "city": "category",
        "amount": "number",
        "units": "number",
        "member": "number",
        "y": "target",
        "blank": "unused",
        "note": "unused",
    }


def test_declared_columns_win_over_their_looks():
    frame = orders().assign(n=range(60))
    dataset = load_frame(
        frame, "dataset.features=[n,order_id,units]", "dataset.categorical=[units]"
    )
    used = {name: role for name, role in roles(dataset).items() if name in dataset.features}
    assert used == {"order_id": "category", "units": "category", "n": "number"}


def test_a_row_number_does_not_give_a_sorted_file_away():
    frame = noise().sort_values("y").assign(n=range(200))
    assert max(means(quick("dataset.target=y", "k_grid=5", data=frame))) < 0.62
    assert max(means(quick("dataset.target=y", "dataset.features=[n,x0]", data=frame))) > 0.9


@pytest.mark.parametrize(
    ("values", "role"),
    [
        (np.delete(np.arange(240), np.s_[::6]), "id"),
        (np.random.default_rng(0).permutation(200), "id"),
        (np.arange(200) % 24, "number"),
        (1_700_000_000 + 60 * np.arange(200), "number"),
    ],
)
def test_what_counts_as_a_counter(values, role):
    assert roles(load_frame(noise().assign(n=values)))["n"] == role


def test_a_lone_counter_is_the_x_of_a_curve():
    x = np.arange(50)
    assert load(data=(x[:, None], np.sin(x))).numbers.shape == (50, 1)


@pytest.mark.parametrize(
    "copy", [lambda y: y, lambda y: (y == "a") * 1, lambda y: y.map({"a": "left", "b": "right"})]
)
def test_a_copy_of_the_target_is_refused_unless_it_is_asked_for(copy):
    frame = noise().assign(answer=lambda frame: copy(frame["y"]))
    with pytest.raises(InputError, match="'answer' is a copy of the target"):
        load_frame(frame)
    assert "answer" in notices(load_frame(frame, "dataset.features=[answer,x0]"))["target_leak"]


def test_a_copy_of_an_amount_is_refused():
    with pytest.raises(InputError, match="'x0' is a copy"):
        load_frame(noise().assign(y=lambda frame: frame["x0"]))


def test_picking_columns_happens_inside_the_fold():
    pipeline = (
        "{_target_:sklearn.pipeline.make_pipeline,_args_:["
        "{_target_:sklearn.feature_selection.SelectKBest,k:20},"
        "{_target_:sklearn.neighbors.KNeighborsClassifier}]}"
    )
    result = quick(
        "dataset.target=y", "split.test=0", f"model.estimator={pipeline}", data=noise(60, 2000)
    )
    assert max(means(result)) < 0.7


def test_the_final_scaler_never_sees_a_test_row():
    frame = noise()
    result = quick("dataset.target=y", "k_grid=3", data=frame)
    train = frame.drop(index=result.test_rows, columns="y")
    np.testing.assert_allclose(result.model[0]["scale"].mean_, train.mean())


def test_groups_labels_and_categories_stay_as_typed():
    dataset = load_columns(
        "dataset.group=subject",
        subject=["007", "07", "7"] * 4,
        region=["NA", "EU"] * 6,
        x=np.linspace(0, 1, 12),
        y=["None", "Mild", "Mild", "NA"] * 3,
    )
    assert dataset.groups.tolist() == [0, 1, 2] * 4
    assert dataset.levels == (("EU", "NA"),)
    assert dataset.classes.tolist() == ["Mild", "NA", "None"]


def test_na_is_a_gap_among_labels_in_a_file_that_writes_gaps_so():
    dataset = load_text("x,y\n0.5,f\nNA,m\n0.7,NA\n0.1,f\n")
    assert dataset.labels.tolist() == ["f", "m", "f"]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["10", "9", "2"], [2, 9, 10]),
        (["1.0", "0.0"], [0, 1]),
        (["007", "7"], ["007", "7"]),
        (["hid", "hId"], ["hId", "hid"]),
        (["AA", "AA", "AA", "AA", "aa"], ["AA", "aa"]),
        (["TRUE", "FALSE"], [False, True]),
    ],
)
def test_classes_have_the_type_and_order_that_pandas_gives_where_that_loses_nothing(
    labels, classes
):
    found = load_columns(x=noise(6 * len(labels))["x0"], y=labels * 6).classes.tolist()
    assert list(map(repr, found)) == list(map(repr, classes))


def test_a_few_marks_leave_a_column_numbers():
    dataset = load_columns(x=["1.5", "?", "", "n/a", "2"], y=list("ababa"))
    np.testing.assert_array_equal(dataset.numbers[:, 0], [1.5, np.nan, np.nan, np.nan, 2])
    assert dataset.columns[0].missing == 3


@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_every_row_is_predicted_despite_lone_values(engine):
    frame = noise(40).assign(kind=["rare"] + ["usual"] * 39, once=[np.nan] * 39 + [1.5])
    result = quick("dataset.target=y", "k_grid=3", "split.test=0", f"engine={engine}", data=frame)
    assert result.summary["features"][-2:] == ["kind", "once"]
    assert result.scores["value"].notna().sum() == 10


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(2000) % 26, "classification"),
        (np.random.default_rng(0).integers(0, 200, 2000), "classification"),
        (np.random.default_rng(0).integers(20, 400, 2000), "regression"),
        (np.random.default_rng(0).geometric(0.02, 2000), "regression"),
        (np.arange(2000) % 3 / 2, "regression"),
    ],
)
def test_the_task_is_inferred(y, task):
    assert load_frame(noise(2000).assign(y=y)).task == task


def test_diabetes_is_regression():
    assert quick("dataset=diabetes", "k_grid=5").summary["task"] == "regression"


def test_an_unclear_task_is_asked_for():
    frame = noise(2000).assign(y=np.random.default_rng(0).poisson(15, 2000))
    with pytest.raises(InputError, match=r"dataset\.task=classification or"):
        load_frame(frame)
    assert load_frame(frame, "dataset.task=regression").task == "regression"


@pytest.mark.parametrize(
    ("common", "rare", "settings", "positive"),
    [
        ("1", "0", (), "1"),
        ("1", "-1", (), "1"),
        ("Yes", "No", (), "Yes"),
        ("true", "false", (), "True"),
        ("1", "2", (), "2"),
        ("2", "1", (), "1"),
        ("no", "yes", ("dataset.positive=no",), "no"),
        ("<=50K", ">50K", ("dataset.positive=<=50K",), "<=50K"),
    ],
)
def test_the_positive_class(common, rare, settings, positive):
    dataset = load_columns(*settings, x=noise(30)["x0"], y=[common, common, rare] * 10)
    assert dataset.class_names[dataset.positive] == positive


def test_breast_cancer_keeps_scikit_learns_labels_with_malignant_positive():
    dataset = load()
    np.testing.assert_array_equal(dataset.labels, load_breast_cancer().target)
    assert dataset.class_names[dataset.positive] == "malignant"
    assert (dataset.y == dataset.positive).sum() == 212
    assert load("dataset.positive=benign").positive == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["dataset.positive=c"], "is not a class. Use a or b"),
        (["dataset.drop=[x00]"], "dataset.drop: data has no column 'x00'. Did you mean 'x0'"),
        (["dataset.features=[x0,y]"], "both dataset.target and dataset.features"),
        (["dataset.drop=[x0,x1,x2]"], "no column to predict from"),
        (["dataset.task=regression"], "column 'y', data row 1: '.' is not a number"),
    ],
)
def test_settings_that_do_not_fit_the_table(settings, message):
    with pytest.raises(InputError, match=message):
        load_frame(noise(), *settings)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((np.zeros((5, 2)), np.zeros(4)), "5 rows, but y"),
        ((np.zeros((5, 2, 2)), np.zeros(5)), "not a table"),
        ((sparse.coo_array((10**5, 10**5)), np.zeros(10**5)), "past the limit"),
        (pd.DataFrame(), "empty"),
    ],
)
def test_bad_data_in_memory(data, message):
    with pytest.raises(InputError, match=message):
        load(data=data)


def test_a_callers_frame_is_left_as_it_was():
    frame = orders().astype({"units": "Int64", "city": "category"}).set_index("order_id")
    before = frame.copy()
    assert roles(load_frame(frame, "dataset.na_values=[3]"))["order_id"] == "id"
    pd.testing.assert_frame_equal(frame, before)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1),
    st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
    st.sampled_from(["{}", "{} €", "{}%"]),
)
def test_numbers_survive_any_notation(cents, marks, form):
    written = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    cells = [form.format(number) for number in written] * 2
    dataset = load_columns("dataset.features=[x]", x=cells, y=np.arange(len(cells)) % 2 + 0.5)
    assert dataset.numbers[:, 0].tolist() == [cent / 100 for cent in cents] * 2

"""The preprocessor agrees with the Dataset's arrays and takes columns as users pass them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

from runner.data.new_rows import read_new_rows
from runner.learners.preprocess import MAX_CATEGORIES, Preprocessing, make_preprocessor
from runner.messages import InputError
from runner.portable import dump_model
from tests.data.support import load, load_file, load_frame, load_text, noise, orders


def fitted(dataset, scaler="standard", rows=slice(None), counts=False):
    preprocessor = make_preprocessor(
        dataset, Preprocessing(scaler, text="counts" if counts else "tfidf")
    )
    return clone(preprocessor).fit(dataset.features[rows])


@pytest.mark.parametrize(
    ("name", "scaler"),
    {"standard": StandardScaler, "minmax": MinMaxScaler, "robust": RobustScaler}.items(),
)
def test_it_can_be_mirrored_from_numbers_and_categories(name, scaler):
    frame = orders().assign(late=["a", None] * 20 + ["b"] * 20, pair=list(np.eye(60)[:, :2]))
    dataset, train = load_frame(frame), slice(40)
    imputer = SimpleImputer(strategy="median").fit(dataset.numbers[train])
    numbers = imputer.transform(dataset.numbers)
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(
        dataset.categories[train]
    )
    expected = [
        scaler().fit(numbers[train]).transform(numbers),
        encoder.transform(dataset.categories),
    ]
    actual = fitted(dataset, name, train).transform(dataset.features)
    np.testing.assert_allclose(actual, np.hstack(expected), atol=1e-12)


def awkward():
    return orders().assign(
        floor=["1", "2", "", "10"] * 15,
        zip=["02134", "10001", "00501"] * 20,
        size=["1.50", "2.00"] * 30,
        region=["NA", "EU", " EU", "US"] * 15,
        flag=["TRUE", "FALSE", ""] * 20,
        weight=["1.5", "?", "2.5", "-200", "7"] * 12,
        price=["$1,200.50", "$3.10", ""] * 20,
        placed=lambda frame: frame["placed"].dt.strftime("%d/%m/%Y").mask(frame.index == 3, "?"),
    )


AWKWARD = ("dataset.categorical=[floor,zip,size,flag]", "dataset.na_values=[-200]")


@pytest.mark.parametrize("how", [{}, {"dtype": str}, {"dtype_backend": "numpy_nullable"}])
def test_it_takes_the_file_as_pandas_reads_it(how):
    dataset = load_text(awkward().to_csv(index=False), *AWKWARD)
    preprocessor = fitted(dataset)
    expected = preprocessor.transform(dataset.features)
    frame = pd.read_csv("t.csv", **how).iloc[:, ::-1].assign(extra=1)
    np.testing.assert_allclose(preprocessor.transform(frame), expected)
    for row in range(5):  # alone, a row gets other dtypes
        Path("row.csv").write_text(awkward()[row : row + 1].to_csv(index=False))
        alone = preprocessor.transform(pd.read_csv("row.csv", **how))
        np.testing.assert_allclose(alone[0], expected[row])


@pytest.mark.parametrize(
    "column",
    [
        np.array([0.1, 0.7] * 100, np.float32),
        pd.array([1, None] * 100, "Int64"),
        pd.to_datetime(["2024-01-01", "2024-01-02"] * 100),
        ["New  York", "Bern"] + ["New York", "Bern"] * 99,
    ],
)
def test_no_dtype_makes_a_known_category_unknown(column):
    frame = noise().assign(c=column)
    matrix = fitted(load_frame(frame, "dataset.categorical=[c]")).transform(frame)
    assert matrix[:, 3:].sum(axis=0).tolist() == [100, 100]


def test_it_takes_a_bare_array_and_works_in_float64():
    x = np.random.default_rng(0).normal(1000, 1, (50, 3)).astype(np.float32)
    actual = fitted(load(data=(x, np.arange(50) % 2))).transform(x)
    np.testing.assert_allclose(actual, StandardScaler().fit_transform(x.astype(float)), atol=1e-12)


def test_a_missing_column_is_not_imputed():
    with pytest.raises(KeyError, match="x1"):
        fitted(load_frame(noise())).transform(noise().drop(columns="x1"))


def test_a_pickle_holds_nothing_of_this_package():
    frame = awkward().assign(note=["good one", "bad one"] * 30)
    dataset = load_text(frame.to_csv(index=False), *AWKWARD, "dataset.text=[note]")
    dump_model((fitted(dataset), dataset.features), Path("model.joblib"))
    code = (
        "import sys, joblib; sys.modules['runner'] = None;"
        "model, rows = joblib.load('model.joblib'); print(model.transform(rows).shape[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "60\n"


def test_thousands_of_categories_make_a_narrow_matrix():
    dataset = load_frame(noise(12_000).assign(shop=[f"s{row % 3000}" for row in range(12_000)]))
    assert fitted(dataset).transform(dataset.features).shape == (12_000, 3 + MAX_CATEGORIES)


def test_words_are_sparse_and_learnt_from_the_training_rows():
    frame = pd.DataFrame({"note": ["red red blue", None, "green blue"], "y": list("aba")})
    dataset = load_frame(frame, "dataset.text=[note]")
    matrix = fitted(dataset, rows=slice(2), counts=True).transform(frame)
    assert issparse(matrix)
    assert matrix.toarray().tolist() == [[1, 2], [0, 0], [1, 0]]


def test_new_rows_are_read_by_the_same_rules():
    dataset = load_text(awkward().to_csv(index=False), *AWKWARD)
    # Three rows alone do not show that the day comes first.
    awkward()[:3].drop(columns="y").iloc[:, ::-1].to_csv("new.csv", index=False, sep=";")
    features, ids = read_new_rows(Path("new.csv"), json.loads(json.dumps(dataset.reading)))
    preprocessor = fitted(dataset)
    expected = preprocessor.transform(dataset.features[:3])
    np.testing.assert_allclose(preprocessor.transform(features), expected)
    assert ids.to_dict("list") == {"order_id": ["A1000", "A1001", "A1002"]}


@pytest.mark.parametrize("columns", [["y", "x0", "x1", "x2"], ["x0", "x1", "x2"]])
def test_new_rows_without_a_header_go_by_position(columns):
    noise()[["y", "x0", "x1", "x2"]].to_csv("t.csv", index=False, header=False)
    noise()[columns][:4].to_csv("new.csv", index=False, header=False)
    dataset = load_file("t.csv", target=0)
    features, _ = read_new_rows(Path("new.csv"), dataset.reading)
    pd.testing.assert_frame_equal(features, dataset.features[:4])


def test_new_rows_that_lack_a_column():
    noise().drop(columns="x1").to_csv("new.csv", index=False)
    with pytest.raises(InputError, match=r"new\.csv lacks columns that the model needs: x1"):
        read_new_rows(Path("new.csv"), load_frame(noise()).reading)

"""Formats other than delimited text, and the limit on a file's size."""

import ctypes
import gzip
import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from openpyxl import Workbook
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from runner.data.given import load_given
from runner.data.new_rows import read_new_rows
from runner.data.options import DatasetOptions
from runner.messages import InputError
from tests.data.support import (
    assert_same,
    load,
    load_file,
    load_frame,
    load_text,
    noise,
    orders,
    roles,
)

DATES = {"date_format": "iso"}
WRITERS = {
    "records.json": lambda f, path: f.to_json(path, orient="records", indent=2, **DATES),
    "columns.json": lambda f, path: f.to_json(path, **DATES),
    "index.json": lambda f, path: f.to_json(path, orient="index", **DATES),
    "split.json": lambda f, path: f.to_json(path, orient="split", **DATES),
    "table.json": lambda f, path: f.to_json(path, orient="table", index=False),
    "lines.json": lambda f, path: f.to_json(path, orient="records", lines=True, **DATES),
    "t.jsonl.gz": lambda f, path: f.to_json(path, orient="records", lines=True, **DATES),
    "t.feather": pd.DataFrame.to_feather,
    "t.dta": lambda f, path: f.to_stata(path, write_index=False, version=118),
    "t.sav": pyreadstat.write_sav,
    "t.sas7bdat": pyreadstat.write_sas7bdat,
    "t.xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("name", WRITERS)
def test_another_format_gives_the_same_table(name):
    frame = orders().astype({"member": int}).round({"amount": 0})
    WRITERS[name](frame, name)
    assert_same(load_file(name), load_frame(frame))


@pytest.mark.parametrize("end", ["json", "feather", "dta", "sav", "sas7bdat", "xpt", "npz"])
def test_a_damaged_file_is_refused(end):
    with pytest.raises(InputError, match="cannot be read"):
        load_text("x,y\n1,2\n", name=f"t.{end}")


def test_nested_records_are_columns():
    records = [{"size": {"cm": row / 3}, "y": "ab"[row % 2]} for row in range(9)]
    assert list(load_text(json.dumps(records), name="t.json").features) == ["size.cm"]


@pytest.mark.parametrize(
    ("name", "write"), [("t.sav", pyreadstat.write_sav), ("t.dta", pyreadstat.write_dta)]
)
def test_value_labels(name, write):
    frame = pd.DataFrame({"area": [1, 2] * 20, "mood": [1, 3, 4, 5] * 10, "y": [0, 0, 0, 1, 1] * 8})
    frame["age"] = [99, *(20 + np.arange(39) * 7 % 40)]
    labels = {"area": {1: "town", 2: "land"}, "mood": {1: "low", 5: "high"}}
    write(
        frame,
        name,
        variable_value_labels=labels | {"y": {0: "no", 1: "yes"}, "age": {99: "Refused"}},
    )
    with pytest.raises(InputError, match="'age', data row 1: 'Refused' is not a number"):
        load_file(name)
    dataset = load_file(name, "dataset.na_values=[Refused]")
    assert (dataset.levels, dataset.class_names) == ((("land", "town"),), ("no", "yes"))
    np.testing.assert_array_equal(dataset.numbers, frame[["mood", "age"]].replace(99, np.nan))


def write_sas_catalogue(path, name, labels):
    """With the C library inside pyreadstat, which has no function for it in Python."""
    readstat, pointer = ctypes.CDLL(pyreadstat._readstat_writer.__file__), ctypes.c_void_p
    if not hasattr(readstat, "readstat_writer_init"):
        pytest.skip("this build of pyreadstat hides its C library")
    readstat.readstat_writer_init.restype = readstat.readstat_add_label_set.restype = pointer
    writer, double = pointer(readstat.readstat_writer_init()), 5
    with Path(path).open("wb") as file:
        callback = ctypes.CFUNCTYPE(ctypes.c_ssize_t, pointer, ctypes.c_size_t, pointer)
        write = callback(lambda data, size, _: file.write(ctypes.string_at(data, size)))
        readstat.readstat_set_data_writer(writer, write)
        label_set = pointer(readstat.readstat_add_label_set(writer, double, name))
        for code, label in labels.items():
            readstat.readstat_label_double_value(label_set, ctypes.c_double(code), label)
        readstat.readstat_begin_writing_sas7bcat(writer, None)
        readstat.readstat_end_writing(writer)


@pytest.mark.parametrize(
    ("name", "catalogue", "form"),
    [
        ("t.sas7bdat", "formats.sas7bcat", "AREA"),
        ("t.sas7bdat", "t.sas7bcat", "AREA8."),
        ("t.xpt", "formats.sas7bcat", "area."),
    ],
)
def test_sas_labels_come_from_the_catalogue_beside_the_file(name, catalogue, form):
    WRITERS[name](noise().assign(area=[1, 2] * 100), name, variable_format={"area": form})
    assert roles(load_file(name))["area"] == "number"
    write_sas_catalogue(catalogue, b"AREA", {1: b"town", 2: b"land"})
    assert load_file(name).features["area"].tolist() == ["town", "land"] * 100


@pytest.mark.parametrize("name", ["t.libsvm", "a9a", "t.txt"])
def test_libsvm_files_need_not_end_on_the_same_column(name):
    Path("test").write_text("-1 1:0.25\n+1 2:4\n")
    text = "+1 1:0.5 3:2\n-1 2:1.5\n-1 1:1 2:2 3:3\n"
    dataset = load_text(text, "dataset.test_path=test", name=name, target=0)
    expected = [[0.5, 0, 2], [0, 1.5, 0], [1, 2, 3], [0.25, 0, 0], [0, 4, 0]]
    assert (dataset.numbers.tolist(), dataset.labels.tolist()) == (expected, [1, -1, -1, -1, 1])
    assert read_new_rows(Path("test"), dataset.reading)[0].to_numpy().tolist() == expected[3:]
    assert load(f"dataset.path={name}").target == "target"


@pytest.mark.parametrize(
    ("attribute", "rows", "name", "values"),
    [
        ("x integer", "0.5,p\n1.75,q", "x", [0.5, 1.75]),
        ('x date "yyyyMMdd"', "19700102,p\n19700201,q", "x", [1, 31]),
        ("x date", "1970-01-01T12:00:00,p\n?,q", "x", [0.5, np.nan]),
        ("x date \"dd/MM/yyyy 'at' HH\"", "'02/01/1970 at 06',p\n?,q", "x", [1.25, np.nan]),
        ("'gdp real (usd)' numeric", "1.5,p\n2,q", "gdp real (usd)", [1.5, 2]),
        ("x numeric", "1.5\tp\n2 , 'q'", "x", [1.5, 2]),
        ("x numeric % cm", "1.5,p % first\n2,q,{3}", "x", [1.5, 2]),
        ("x numeric", "{0 1.5}\n{1 q}", "x", [1.5, 0]),
    ],
)
def test_arff_as_weka_reads_it(attribute, rows, name, values):
    text = f"@relation t\n@attribute {attribute}\n@attribute y {{p,q}}\n@data\n{rows}\n"
    dataset = load_text(text, name="t.arff")
    assert (list(dataset.features), dataset.labels.tolist()) == ([name], ["p", "q"])
    np.testing.assert_array_equal(dataset.numbers[:, 0], values)


def test_parquet_with_a_far_date_and_bytes():
    until = [datetime(9999, 12, 31), datetime(1970, 1, 2)] * 2
    table = pa.table({"until": until, "flag": [b"\xc8", b"ok"] * 2, "y": list("aabb")})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    dataset = load_file("t.parquet")
    assert dataset.numbers[:2, 0].tolist() == [(until[0] - datetime(1970, 1, 1)).days, 1]
    assert dataset.levels == (("\\xc8", "ok"),)


def test_an_array_in_the_other_byte_order():
    x = np.column_stack([noise()["x0"], np.arange(200) % 2])
    np.save("t.npy", x.astype(x.dtype.newbyteorder()))
    dataset = load_file("t.npy", target=-1)
    assert all(dtype.isnative for dtype in dataset.features.dtypes)
    np.testing.assert_array_equal(dataset.numbers, x[:, :1])


def save_sheet(rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save("t.xlsx")


def test_durations_in_a_sheet_keep_their_days():
    hours = [3.5, 85, 26.25, 0.5]
    save_sheet([["stay", "y"], *([timedelta(hours=h), "ab"[h > 9]] for h in hours)])
    assert load_file("t.xlsx").numbers[:, 0].tolist() == [3600 * h for h in hours]


@pytest.mark.parametrize("heading", [None, "Legend"])
def test_a_legend_beside_the_table_is_left_out(heading):
    rows = [["x", "y", None, heading], *noise(30, 1).to_numpy().tolist()]
    rows[3] += [None, "x", "the size"]
    rows[4] += [None, "y", "the outcome"]
    save_sheet(rows)
    dataset = load_file("t.xlsx")
    assert list(dataset.features) == ["x"]
    assert dataset.columns[-1].reason == dataset.columns[-2].reason == "notes beside the table"
    assert roles(dataset)["y"] == "target"


def test_a_small_file_of_too_many_cells_is_refused_without_unpacking_it():
    Path("t.csv.gz").write_bytes(gzip.compress((b"0," * 999 + b"1\n") * 1000) * 3000)
    pq.write_table(pa.table([pa.nulls(10**6)] * 1001, list(map(str, range(1001)))), "t.parquet")
    for name in ("t.csv.gz", "t.parquet"):
        with pytest.raises(InputError, match="past the limit"):
            load_file(name)


def test_a_model_of_arrays_takes_libsvm_rows_by_position():
    reading = load(data=(noise()[["x0", "x1", "x2"]].to_numpy(), noise()["y"].to_numpy())).reading
    for rows in ("1 0:0.5\n0 1:2\n", "1 1:0.5 3:0\n0 2:2\n"):
        Path("new").write_text(rows)
        assert read_new_rows(Path("new"), reading)[0].to_numpy().tolist() == [
            [0.5, 0, 0],
            [0, 2, 0],
        ]
    for rows in ("1 1:0.5\n0 2:2\n", "1 0:0.5 3:2\n"):  # from 0 or 1; one too many
        with pytest.raises(InputError, match="indices up to"):
            Path("new").write_text(rows)
            read_new_rows(Path("new"), reading)


def test_a_model_that_was_given_sparse_rows_gets_sparse_rows():
    x = sparse.csr_matrix(np.eye(30)[:, :20] + np.eye(30, 20, -20) * 2)
    dump_svmlight_file(x, y := np.arange(30) % 2, "new")
    dataset = load_given(DatasetOptions(), (x, y), None, False, typed=False)
    assert (read_new_rows(Path("new"), dataset.reading)[0] != x).nnz == 0
    assert load(data=(x, y)).sparse and not load(data=(x.toarray(), y)).sparse


def test_a_whole_id_that_spss_stores_as_a_float_stays_whole():
    pyreadstat.write_sav(noise().assign(id=np.arange(200.0) + 10001), "t.sav")
    ids = read_new_rows(Path("t.sav"), load_file("t.sav").reading)[1]
    assert str(ids["id"][0]) == "10001"


def test_a_list_among_labels_leaves_the_column_out():
    records = noise().assign(tags=["a"] * 199 + [["a", "b"]]).to_json(orient="records")
    assert roles(load_text(records, name="t.json"))["tags"] == "unused"

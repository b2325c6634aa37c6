"""A table gives the same Dataset however it was saved."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from runner.data.new_rows import read_new_rows
from runner.messages import InputError
from tests.data.support import (
    assert_same,
    load,
    load_file,
    load_frame,
    load_text,
    noise,
    notices,
    orders,
    roles,
)

# The header is judged by the first 300 rows, so a longer file has rows that it has not seen.
short_and_long = pytest.mark.parametrize("rows", [60, 400])


def insert(text, at, line):
    lines = text.splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]]) + "\n"


def saved(frame, **options):
    return frame.to_csv(index=False, **options)


def money(frame, form):
    return frame.assign(amount=frame["amount"].map(form, na_action="ignore"))


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


WAYS = {
    "plain": saved,
    "tabs": lambda f: saved(f, sep="\t"),
    "bars": lambda f: saved(f, sep="|"),
    "spaces": lambda f: saved(f, sep=" ", na_rep="NA"),
    "decimal comma": lambda f: saved(f, sep=";", decimal=","),
    "quoted decimal comma": lambda f: saved(f, decimal=","),
    "thousands": lambda f: saved(money(f, "${:,.2f}".format)),
    "thousands points": lambda f: saved(money(f, european), sep=";"),
    "units": lambda f: saved(money(f, "{} kg".format)),
    "all quoted": lambda f: saved(f, quoting=csv.QUOTE_ALL),
    "padded": lambda f: saved(f, na_rep="?").replace(",", " , "),
    "windows": lambda f: saved(f, lineterminator="\r\n").encode("cp1252"),
    "old mac": lambda f: saved(f, lineterminator="\r"),
    "byte-order mark": lambda f: saved(f).encode("utf-8-sig"),
    "utf-16": lambda f: saved(f, sep="\t").encode("utf-16"),
    "day first": lambda f: saved(f, date_format="%d/%m/%Y"),
    "month first": lambda f: saved(f, date_format="%m/%d/%y"),
    "dotted dates": lambda f: saved(f, date_format="%d.%m.%Y"),
    "month names": lambda f: saved(f, date_format="%b %d, %Y"),
    "capital header": lambda f: saved(f.rename(columns=str.upper)),
    "title": lambda f: "Orders, by date\n\n" + saved(f),
    "padded title": lambda f: "Orders,,,,,,\n,,,,,,\n" + saved(f),
    "empty rows": lambda f: insert(insert(saved(f), 5, ",,,,,,"), 9, "  ") + "\n\n",
    "footnote": lambda f: saved(f) + "\nSource: the shop\n",
    "total": lambda f: saved(f) + "Total,,,123456.7,250,,\n",
    "comments": lambda f: "# made on Monday, by hand\n# in euros\n" + saved(f),
    "many comments": lambda f: ("# a, b\n" * 60 + saved(f, sep=";")).replace("\n", "\r\n"),
    "space before quotes": lambda f: saved(f, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "repeated header": lambda f: insert(saved(f), 30, ",".join(f.columns)),
    "trailing separator": lambda f: saved(f).replace("\n", ",\n"),
    "trailing separator in the header": lambda f: saved(f).replace("\n", ",\n", 1),
    "stray capitals": lambda f: saved(f).replace("won", "WON", 1).replace("New Y", "new y", 1),
}


@short_and_long
@pytest.mark.parametrize("way", WAYS)
def test_a_text_file_saved_another_way_gives_the_same_table(way, rows):
    frame = orders(rows)
    assert_same(load_text(WAYS[way](frame)), load_frame(frame))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip", "T.CSV"])
def test_compressed_text(name):
    frame = orders(400)
    frame.to_csv(name, index=False)
    assert_same(load_file(name), load_frame(frame))


def test_parquet_and_excel():
    frame = orders()
    frame.to_parquet("t.parquet")
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Orders", index=False, startrow=2, startcol=1)
    for path, *more in (["t.parquet"], ["t.xlsx"], ["t.xlsx", "dataset.sheet=orders"]):
        assert_same(load_file(path, *more), load_frame(frame))
    with pytest.raises(InputError, match=r"no sheet 'Sales'.*About, Orders"):
        load_file("t.xlsx", "dataset.sheet=Sales")


def test_a_vector_column_is_so_many_numbers():
    vectors = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
    pd.DataFrame({"embedding": list(vectors), "y": noise()["y"]}).to_parquet("t.parquet")
    dataset = load_file("t.parquet")
    np.testing.assert_array_equal(dataset.numbers, vectors, strict=True)


def test_numpy_files():
    x, y = noise().drop(columns="y").to_numpy(), np.arange(200) % 3
    np.save("t.npy", np.column_stack([x, y]))
    np.savez("t.npz", X=x, y=y)
    assert_same(load_file("t.npy", target=-1), load(data=(x, y)))
    assert_same(load("dataset.path=t.npz"), load(data=(x, y)))


def test_an_array_is_not_copied():
    x = np.random.default_rng(0).normal(size=(500, 20)).astype(np.float32)
    assert np.shares_memory(load(data=(x, np.arange(500) % 2)).numbers, x)


def test_arff_as_weka_writes_it():
    text = """% comment
@RELATION t
@ATTRIBUTE 'the size'\tINTEGER [0, 9]
@attribute code{1, 2}
@attribute seen date "yyyy-MM-dd"
@attribute y {hid, hId}
@data
1,1,2024-01-01,hid
?,2,2024-01-02,hId
3,?,2024-01-03,hid
% the end
"""
    dataset = load_text(text, name="t.arff")
    assert roles(dataset) == {
        "the size": "number",
        "code": "category",
        "seen": "date",
        "y": "target",
    }
    assert dataset.labels.tolist() == ["hid", "hId", "hid"]


@short_and_long
def test_aligned_columns_without_a_header(rows):
    x = noise(rows).drop(columns="y").to_numpy()
    np.savetxt("t.txt", np.column_stack([x, np.arange(rows) % 2]), fmt="%10.4f")
    np.testing.assert_array_equal(load_file("t.txt", target=-1).numbers, x)


def test_a_header_of_bare_numbers_is_no_row():
    frame = noise(columns=6).set_axis(range(7), axis="columns")
    assert len(load_text(saved(frame), target=6)) == len(frame)


def test_stray_quotes_in_tab_separated_text_join_no_rows():
    lines = [f"{'ab'[row % 2]}\tword{row} and more" for row in range(400)]
    lines[350:352] = ['a\t"an open quote', 'b\tand a closing one"']
    dataset = load_text("\n".join(lines), "dataset.text=[1]", target=0, name="t.tsv")
    assert len(dataset) == 400


def test_a_cell_may_hold_a_whole_document():
    frame = noise(4).assign(note=['say "yes",\nor ' * 20_000, "no", "yes", "no"], y=list("abab"))
    dataset = load_text(saved(frame), "dataset.text=[note]")
    assert dataset.features["note"].tolist() == frame["note"].str.strip().tolist()


def test_a_late_surprise_in_a_number_column():
    frame = noise(1000).astype({"x0": object})
    frame.loc[900, "x0"] = "1,5"
    assert load_text(saved(frame)).numbers[900, 0] == 1.5


def test_positions_count_the_rows_that_are_left_out():
    dataset = load_text("x,y\n0.5,a\n0.1,\n0.7,b\n0.2,?\n0.9,a\n")
    assert dataset.source_rows.tolist() == [0, 2, 4]
    assert "2 rows" in notices(dataset)["missing_target"]


def test_a_test_file_follows_on_whatever_its_column_order():
    frame = orders(90)
    frame[:60].to_csv("train.csv", index=False)
    frame[60:].iloc[:, ::-1].to_csv("test.csv", index=False, sep=";")
    dataset = load_file("train.csv", "dataset.test_path=test.csv")
    assert_same(dataset, load_frame(frame))
    assert dataset.source_rows[dataset.given_test].tolist() == list(range(60, 90))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop(columns="units"), "test.csv lacks these columns of train.csv: units"),
        (lambda f: f.assign(y=f["y"].str[0]), "test.csv, column 'y': the classes"),
        (lambda f: f.assign(amount=np.inf), "test.csv, column 'amount', data row 1: .* infinite"),
    ],
)
def test_a_test_file_that_differs(change, message):
    orders().to_csv("train.csv", index=False)
    change(orders()).to_csv("test.csv", index=False)
    with pytest.raises(InputError, match=message):
        load_file("train.csv", "dataset.test_path=test.csv")


@short_and_long
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0.1,0.2,a", "t.csv, data row 50: .* 4 columns, but the row has 3"),
        ("0.1,0.2,0.3,0.4,a", "t.csv, data row 50: .* 4 columns, but the row has 5"),
        ("0.1,inf,0.3,a", "t.csv, column 'x1', data row 50: the value is infinite"),
        ("0.1,0.2,O.3,a", "t.csv, column 'x2', data row 50: 'O.3' is not a number"),
        ('0.1,0.2,0.3,"a', "t.csv, line 51: a quote"),
    ],
)
def test_a_bad_row_is_named(line, message, rows):
    with pytest.raises(InputError, match=message):
        load_text(insert(saved(noise(rows)), 50, line))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv", b"\n \n", "empty"),
        ("t.csv", b"x,y\n", "no rows"),
        ("t.csv", b"x,y\n0.5,a\n0.7,a\n", "only one class"),
        ("t.csv", b"x,z\n0.5,a\n0.7,b\n", "no column 'y'"),
        ("t.csv", b"x,y\n01/02/2024,a\n03/02/2024,b\n", "row 1: the date 01/02/2024 is ambiguous"),
        ("t.csv", b"x;y\n1,234;a\n2,345;b\n", "row 1: the comma in 1,234.*dataset.decimal"),
        *[
            (f"t.{end}", b"x,y\n1,2\n", "cannot be read")
            for end in ("gz", "xlsx", "pq", "npy", "arff")
        ],
    ],
)
def test_a_bad_file_is_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        load_text(content, name=name)


@pytest.mark.parametrize(
    ("content", "setting", "first"),
    [
        ("x;y\n1,234;a\n2,345;b\n", "dataset.decimal=,", 1.234),
        ("x;y\n1,234;a\n2,345;b\n", "dataset.decimal=.", 1234),
        ("x,y\n02/01/1970,a\n03/01/1970,b\n", "dataset.date_format=%d/%m/%Y", 1),
        ("x,y\n02/01/1970,a\n03/01/1970,b\n", "dataset.date_format=%m/%d/%Y", 31),
        ("x:y\n0.5:a\n0.7:b\n", "dataset.sep=:", 0.5),
        ("x,y\n0.5,да\n0.7,нет\n".encode("cp1251"), "dataset.encoding=cp1251", 0.5),
    ],
)
def test_a_setting_settles_what_a_file_leaves_open(content, setting, first):
    assert load_text(content, setting).numbers[0, 0] == first


def test_the_digest_follows_the_content():
    frame = orders()
    Path("a.csv").write_text(saved(frame))
    Path("b.csv").write_text(saved(frame, sep=";", decimal=","))
    Path("c.csv").write_text(saved(frame.assign(units=frame["units"].mask(frame.index == 7, 99))))
    a, b, c = (load_file(f"{name}.csv").digest for name in "abc")
    assert a == b != c


@pytest.mark.parametrize("marker", ["NA", " NA", "n/a"])
@pytest.mark.parametrize("row", [5, 900])
def test_a_marker_among_numbers_is_missing_among_labels_wherever_it_first_stands(marker, row):
    frame = noise(1000).astype({"x0": object})
    frame.loc[row, "x0"] = frame.loc[10, "y"] = marker
    dataset = load_text(saved(frame))
    assert (len(dataset), dataset.class_names, dataset.columns[0].missing) == (999, ("a", "b"), 1)


@pytest.mark.parametrize(("name", "settings"), [("zip", []), ("c", ["dataset.categorical=[c]"])])
def test_a_late_code_keeps_its_zeros(name, settings):
    dataset = load_text(saved(noise(600).assign(**{name: ["7"] * 599 + ["007"]})), *settings)
    assert dataset.levels == (("007", "7"),)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
def test_the_first_accent_may_come_late(encoding):
    text = saved(noise(20_000).assign(town=["Bern"] * 19_999 + ["Zürich"]))
    assert load_text(text.encode(encoding)).levels == (("Bern", "Zürich"),)


def test_a_test_file_with_thousands_points_is_read_as_the_training_file_is():
    Path("test.csv").write_text("x;y\n1.250;a\n2.500;b\n")
    dataset = load_text("x;y\n1,5;a\n2,125;b\n", "dataset.test_path=test.csv")
    assert dataset.numbers[:, 0].tolist() == [1.5, 2.125, 1250, 2500]


def test_a_missing_file_suggests_its_neighbour():
    Path("penguins.csv").touch()
    with pytest.raises(InputError, match=r"Did you mean penguins\.csv"):
        load_file("pengiuns.csv")


@pytest.mark.parametrize("header", ["", "the text\n"])
@pytest.mark.parametrize(
    "sentences",
    [
        ["good film", "bad film", "dull plot"],
        ["it was long, and dull", "a joy", "see it; then, again, and again", "fine"],
        ["rated 5 of 5"],
    ],
)
def test_a_file_of_sentences_is_one_column_to_a_model_of_text(sentences, header):
    frame = noise().assign(**{"the text": "some words"})[["the text", "y"]]
    reading = load_frame(frame, "dataset.text=[the text]").reading
    Path("new.txt").write_text(header + "\n".join(sentences))
    pd.DataFrame({"id": "a", "the text": sentences}).to_csv("new.csv", index=False)
    for name in ("new.txt", "new.csv"):
        assert read_new_rows(Path(name), reading)[0]["the text"].tolist() == sentences


@pytest.mark.parametrize("note", ["word " * 4000, "a line\n" * 3000], ids=["line", "lines"])
def test_a_file_that_is_read_in_parts_loses_and_splits_no_row(note):
    frame = noise(1000).assign(note=note.strip())  # 20 MB
    dataset = load_text("A title\n" + saved(frame), "dataset.categorical=[note]")
    np.testing.assert_array_equal(dataset.numbers, frame[["x0", "x1", "x2"]])
    assert dataset.levels == ((note.strip(),),)

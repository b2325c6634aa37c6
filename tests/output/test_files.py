import csv
import errno
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner import JobError
from runner.output.store.files import inert, write_atomically, write_csv


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted(path):
        path.write_text("half")
        raise KeyboardInterrupt

    write_atomically(tmp_path / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "a.txt", interrupted)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


@pytest.mark.parametrize(
    ("code", "words"),
    [(errno.ENOSPC, "disk is full"), (errno.EROFS, "read-only"), (errno.EACCES, "read-only")],
)
def test_a_refused_write_names_its_cause(code, words):
    def refused(path):
        raise OSError(code, "refused")

    with pytest.raises(JobError, match=f"a.txt: .*{words}"):
        write_atomically(Path("a.txt"), refused)


def test_no_cell_or_title_becomes_a_formula_and_numbers_stay_numbers():
    texts = ["=1+1", "+cmd", "-a", "@SUM(A1)", "\t=1", " =1", "-1", "-2.5e-3", "a=b", None]
    write_csv(Path("a.csv"), pd.DataFrame({"=title": texts, "n": -np.arange(10) / 2 - 1}))
    with Path("a.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=title", "n"]
    assert [row[0] for row in rows] == [*(f"'{text}" for text in texts[:6]), *texts[6:9], ""]
    assert [float(row[1]) for row in rows[:2]] == [-1, -1.5]


@given(st.sets(st.text("'=-1 a\t", max_size=3), min_size=30))
@settings(derandomize=True, max_examples=20)
def test_different_cells_stay_different(cells):
    assert len(set(map(inert, cells))) == len(cells)


def test_a_file_is_on_the_disk_before_it_has_its_name(monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda file: seen.append((os.fstat(file), Path("a").exists())))
    write_atomically(Path("a"), "whole")
    assert [(status.st_size, named) for status, named in seen] == [(5, False)]

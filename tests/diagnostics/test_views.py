import re

import pytest

import runner
from runner.diagnostics import wanted
from runner.learners.errors import FitError
from runner.messages import JobError
from tests.diagnostics.support import settings, table
from tests.support import notice_codes, quick

ALL = ("learning_curve=true", "permutations=19", "importance=true")


def test_a_stored_job_shows_all_three_and_keeps_its_scores():
    frame = table(120).rename(columns={"a": "<b>$a$</b>"})
    runner.run(*settings(*ALL, "tracking=none", "output_dir=job"), data=frame)
    result, plain = runner.load("job"), quick(*settings(), data=frame)
    for key in ("candidates", "test", "corrected"):
        assert result.summary[key] == plain.summary[key]
    for key in ("learning_curve", "permutation", "importance"):
        assert plain.summary[key] is None
        assert result.figures[key].axes[0].has_data()
    assert re.search(r"(?ms)^Curve .*^Chance .*\(p = 0\.05\).*^Columns .*: <b>", repr(result))
    assert "Better than chance" in result._repr_html_()
    page = (result.directory / "report.html").read_text()
    assert "<b>$a$" not in page
    for said in ("&lt;b&gt;$a$", "more rows would", "19 times with permuted labels"):
        assert said in page.lower()


def test_a_failed_fit_does_not_cost_the_scores_but_a_dead_worker_stops_the_job(monkeypatch):
    errors = [FitError("A fit failed."), JobError("A worker died.")]

    def fail(*_):
        raise errors.pop()

    monkeypatch.setattr(wanted, "permutation_test", fail)
    with pytest.raises(JobError, match="died"):
        quick(*settings(*ALL), data=table(60))
    result = quick(*settings(*ALL), data=table(60))
    assert result.info.permutation is None
    assert result.info.importance
    assert "diagnostic_failed" in notice_codes(result)

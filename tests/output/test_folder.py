import errno
import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

import runner
from runner import InputError, JobError, experiment
from runner.config.compose import load_config
from runner.output.results import summary
from runner.output.store import folder, tables
from tests.support import means, notice_codes, quick

JOB = ("dataset=iris", "k_grid=[3,5]", "tracking=none", "report=false", "output_dir=job")


def contents(path="job"):
    return {file.name: file.read_bytes() for file in Path(path).iterdir() if file.is_file()}


def claimed():
    return folder.JobFolder(experiment.prepare(load_config(JOB)))


def test_a_job_leaves_its_files_and_a_study_that_repeats_it():
    result = runner.run(*JOB, "cv=kfold", "seed=3", "report=true")
    assert {path.name for path in Path("job").glob("[!.]*")} == {
        *("result.json", "config.yaml", "candidates.csv", "folds.parquet", "predictions.csv"),
        *("model.joblib", "report.html", "splits.npz", "evidence.npz"),
    }
    assert result.summary["command"] == "python -m runner job/config.yaml"
    assert means(quick("job/config.yaml")) == means(result)


def test_no_output_dir_writes_nothing():
    assert quick("dataset=iris").directory is None
    assert not list(Path().iterdir())


def test_a_finished_job_is_not_run_again(monkeypatch):
    first, before = runner.run(*JOB), contents()
    monkeypatch.setattr(experiment, "predict", lambda *_: pytest.fail("fitted again"))
    assert runner.run(*JOB, "n_jobs=1").summary == first.summary
    assert contents() == before


@pytest.mark.parametrize(("change", "word"), [("seed=1", "splits"), ("ties=first", "settings")])
def test_another_job_is_refused(change, word):
    runner.run(*JOB)
    before = contents()
    with pytest.raises(InputError, match=f"other .*{word}"):
        runner.run(*JOB, change)
    assert contents() == before


def test_other_library_versions_are_refused(monkeypatch):
    runner.run(*JOB)
    monkeypatch.setitem(summary.versions(), "scikit-learn", "0.1")
    with pytest.raises(InputError, match="other library versions"):
        runner.run(*JOB)


def test_a_moved_file_is_the_same_job_and_a_changed_one_is_not():
    frame, job = load_iris(as_frame=True).frame, (*JOB[1:], "dataset.target=target")
    frame.to_csv("a.csv", index=False)
    first = runner.run(*job, "dataset.path=a.csv")
    Path("a.csv").rename("b.csv")
    assert runner.run(*job, "dataset.path=b.csv").summary == first.summary
    frame.iloc[0, 0] += 0.1
    frame.to_csv("b.csv", index=False)
    with pytest.raises(InputError, match="other data"):
        runner.run(*job, "dataset.path=b.csv")


def test_a_users_files_are_left_alone():
    Path("job").mkdir()
    Path("job/config.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"such as config\.yaml"):
        runner.run(*JOB)
    assert contents() == {"config.yaml": b"mine"}


def test_a_folder_in_use_is_refused_and_is_free_afterwards():
    with claimed(), pytest.raises(InputError, match="Another job is at work"):
        runner.run(*JOB)
    assert runner.run(*JOB, "seed=1").summary["study"]["seed"] == 1


def test_checkpoints_are_kept_from_other_jobs_and_removed_by_their_own():
    with claimed() as held:
        (held.checkpoints / "fold").write_text("hours of work")
    with pytest.raises(InputError, match="other splits"):
        runner.run(*JOB, "seed=1")
    with pytest.raises(InputError, match="has not finished"):
        runner.load("job")
    runner.run(*JOB)
    assert not held.checkpoints.exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_leaves_no_result_and_the_job_can_be_run_again(monkeypatch):
    write = tables.write_scores
    with monkeypatch.context() as patch:
        patch.setattr(tables, "write_scores", lambda _, scores: write(Path("/dev/full"), scores))
        with pytest.raises(JobError, match=r"folds\.parquet: the disk is full"):
            runner.run(*JOB)
    assert not {"result.json", "folds.parquet"} & contents().keys()
    assert means(runner.run(*JOB)) == means(runner.load("job"))


@contextmanager
def read_only(path, monkeypatch):
    """Permissions do not bind root, for whom the system's answer is played."""

    def refuse(*_, **__):
        raise OSError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch:
        if os.geteuid() == 0:
            patch.setattr(os, "mkdir", refuse)
        path.chmod(0o555)
        yield
        path.chmod(0o755)


def test_a_read_only_folder_is_reported_before_fitting(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "predict", lambda *_: pytest.fail("fitted"))
    with read_only(tmp_path, monkeypatch), pytest.raises(JobError, match=r"job: .* read-only"):
        runner.run(*JOB)


def test_a_failing_report_does_not_cost_the_scores(monkeypatch):
    monkeypatch.setattr("runner.output.report.page.job_page", lambda _: 1 / 0)
    runner.run(*JOB, "report=true")
    assert "no_report" in notice_codes(runner.load("job"))


def test_load_says_why_a_folder_is_no_job():
    result = runner.run(*JOB)
    with pytest.raises(InputError, match="not a folder"):
        runner.load("nowhere")
    with pytest.raises(InputError, match=r"such as .*job"):
        runner.load(".")
    Path("job/model.joblib").unlink()
    with pytest.raises(InputError, match=r"model\.joblib is missing"):
        runner.load("job").model  # noqa: B018
    Path("job/result.json").write_text(json.dumps(result.summary | {"format": 2}))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        runner.load("job")
    Path("job/result.json").write_text("[]")
    with pytest.raises(InputError, match="not a job's result"):
        runner.load("job")

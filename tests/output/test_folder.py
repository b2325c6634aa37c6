import errno
import json
import os
import platform
from contextlib import contextmanager
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

import runner
from runner import InputError, JobError, experiment
from runner.config.compose import load_config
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
    monkeypatch.setattr(experiment, "cross_validate", lambda *_: pytest.fail("fitted again"))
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
    monkeypatch.setattr("sklearn.__version__", "0.1")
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
    monkeypatch.setattr(experiment, "cross_validate", lambda *_: pytest.fail("fitted"))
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


PARTS = {
    **{"evidence.npz": "evidence", "model.joblib": "model", "splits.npz": "row_splits"},
    **{"folds.parquet": "fold_scores", "predictions.csv": "predictions"},
}


def test_a_cut_or_zeroed_file_is_named_and_the_other_parts_still_load():
    runner.run(*JOB)
    for name, part in PARTS.items():
        whole = (file := Path("job", name)).read_bytes()
        half = len(whole) // 2
        for damaged in (b"", whole[:half], whole[:half] + bytes(64) + whole[half + 64 :]):
            file.write_bytes(damaged)
            with pytest.raises(InputError, match=f"{name} is damaged"):
                getattr(runner.load("job"), part)
        others = set(PARTS.values()) - {part}
        assert all(getattr(runner.load("job"), other) is not None for other in others)
        file.write_bytes(whole)


@pytest.mark.parametrize("name", ["evidence.npz", "model.joblib", "folds.parquet"])
def test_a_cut_file_is_named_in_a_folder_without_checksums(name):
    runner.run(*JOB)
    Path("job/.checksums.json").unlink()
    os.truncate(f"job/{name}", 200)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        getattr(runner.load("job"), PARTS[name])


def test_a_damaged_claim_counts_only_where_there_is_work_to_protect():
    Path("job").mkdir()
    Path("job/.job.json").touch()
    runner.run(*JOB)
    Path("job/.job.json").write_text("")
    before = contents()
    with pytest.raises(InputError, match=r"\.job\.json is damaged"):
        runner.run(*JOB)
    assert contents() == before


def test_a_model_from_another_python_is_refused_and_its_scores_are_not(monkeypatch):
    result = runner.run(*JOB)
    monkeypatch.setattr(platform, "python_version", lambda: "3.99.0")
    with pytest.raises(InputError, match=r"saved under Python 3\.\d+, and this is Python 3\.99"):
        runner.load("job").model  # noqa: B018
    assert means(runner.load("job")) == means(result)

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine

import runner
from runner import InputError
from runner.output.results.ranking import Ranking
from runner.output.results.schema import Estimate
from runner.output.terminal.ranking import format_ranking
from runner.sweep import ranking as typed
from runner.sweep.ranking import Outcome
from tests.support import quick


def rank_jobs(outcomes):
    """As sweep.json holds it."""
    return json.loads(json.dumps(typed.rank_jobs(outcomes).model_dump(), allow_nan=False))


def compare_folders(folders):
    return typed.compare_folders(folders).model_dump()


def outcome(*arguments):
    return Outcome.of(" ".join(arguments), quick("k_grid=[5,9]", *arguments))


def saved(folder, *arguments):
    common = ("tracking=none", "report=false", "k_grid=[5,9]")
    runner.run(*common, f"output_dir={folder}", *arguments)


def test_only_jobs_that_share_their_splits_have_a_leader():
    outcomes = [outcome("preprocess=none"), outcome("preprocess=standard"), outcome("seed=1")]
    ranking = rank_jobs([*outcomes, Outcome("k_grid=900", error="K is too large.")])
    behind, leader, alone, failed = ranking["jobs"]
    assert [(group["leader"], group["jobs"]) for group in ranking["groups"]] == [
        (1, [1, 0]),
        (None, [2]),
    ]
    assert [job["rank"] for job in ranking["jobs"]] == [2, 1, None, None]
    gap = behind["difference"]
    assert gap["value"] == pytest.approx(behind["cv"]["mean"] - leader["cv"]["mean"])
    assert gap["low"] < gap["value"] < gap["high"]
    assert (alone["leader"], failed["status"]) == (False, "failed")
    shown = format_ranking(Ranking.model_validate(ranking))
    places = [shown.index(word) for word in ("=standard", "=none", "seed=1", "K is too large")]
    assert places == sorted(places)


def test_the_smaller_error_leads_whatever_the_test_scores():
    worse, better = (outcome("dataset=diabetes", f"k_grid={k}") for k in (1, 15))
    perfect = {"rmse": Estimate(value=0.0, low=0.0, high=0.0)}
    ranking = rank_jobs([replace(worse, summary=worse.summary.replace(test=perfect)), better])
    assert [job["leader"] for job in ranking["jobs"]] == [False, True]


def test_compare_takes_job_folders_and_a_sweeps():
    saved("sweep/0", "preprocess=none")
    saved("sweep/1")
    assert compare_folders(["sweep"]) == compare_folders(["sweep/0", "sweep/1"])
    assert compare_folders(["sweep"])["groups"][0]["leader"] == 1
    with pytest.raises(InputError, match="at least two"):
        compare_folders(["sweep/0", "sweep/../sweep/0"])


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ("dataset=wine", "data"),
        ("seed=1", "splits"),
        ("cv=loo", "splits"),
        ("scoring=mcc", "metrics"),
    ],
)
def test_compare_refuses_what_cannot_be_paired(change, word):
    saved("a")
    saved("b", change)
    with pytest.raises(InputError, match=f"a and b cannot be paired: they have different {word}"):
        compare_folders(["a", "b"])


def test_jobs_on_other_columns_of_one_file_are_paired_but_not_those_on_an_edited_file():
    frame = load_wine(as_frame=True).frame
    frame.to_csv("wine.csv", index=False)
    frame.assign(ash=frame["ash"] + 1).to_csv("edited.csv", index=False)
    job = ("dataset.target=target", "k_grid=3", "tracking=none", "report=false")
    runner.run(*job, "dataset.path=wine.csv", "output_dir=all")
    runner.run(*job, "dataset.path=wine.csv", "dataset.features=[ash,hue]", "output_dir=two")
    runner.run(*job, "dataset.path=edited.csv", "output_dir=edited")
    whole, two = compare_folders(["all", "two"])["jobs"]
    assert whole["leader"] and two["difference"]["high"] < 0
    with pytest.raises(runner.InputError, match="different data"):
        compare_folders(["all", "edited"])


def test_only_the_leader_shows_its_test_score_and_is_corrected_over_all_jobs():
    random = np.random.default_rng(0)
    table = np.column_stack([random.normal(size=(200, 6)), np.arange(200) % 2])
    np.savetxt("noise.csv", table, delimiter=",", header="a,b,c,d,e,f,y", comments="")
    job = "dataset.path=noise.csv", "dataset.target=y"
    results = [quick(*job, f"dataset.features=[{column}]") for column in "abcdef"]
    ranking = rank_jobs([Outcome.of("job", result) for result in results])
    [group] = ranking["groups"]
    assert [job["test"] is not None for job in ranking["jobs"]] == [
        job["leader"] for job in ranking["jobs"]
    ]
    own, over_all = results[group["leader"]].summary["corrected"]["accuracy"], group["corrected"]
    assert over_all["low"] < 0.5 < over_all["high"]
    assert over_all["low"] < over_all["value"] < own["value"]
    assert group["candidates"] == 6 * 25


def test_an_exact_tie_is_called_one():
    ranking = rank_jobs([outcome(), outcome("k_grid=[9,5]"), outcome("preprocess=none")])
    assert ranking["groups"][0]["tied"] == [1]
    assert (ranking["jobs"][1]["difference"]["value"], ranking["jobs"][1]["difference"]["p"]) == (
        0,
        1,
    )


def test_a_job_of_the_first_release_is_ranked_and_corrected():
    old = Outcome.of("old", runner.load(Path(__file__).parent / "format_1"))
    assert "contender_scores" not in old.evidence
    worse = old.evidence | {"score": old.evidence["score"] - 0.5 * old.evidence["sign"]}
    [group] = rank_jobs([replace(old, evidence=worse), old])["groups"]
    expected = old.evidence["score"] - old.evidence["sign"] * old.evidence["luck"]
    assert (group["leader"], group["corrected"]["value"]) == (1, pytest.approx(expected))


def test_a_damaged_job_does_not_stop_the_comparison():
    for number, ks in enumerate((1, 5, 9)):
        saved(f"sweep/{number}", f"k_grid={ks}")
    Path("sweep/1/evidence.npz").write_bytes(b"cut")
    ranking = compare_folders(["sweep"])
    assert "evidence.npz" in ranking["jobs"][1]["error"]
    assert sorted(ranking["groups"][0]["jobs"]) == [0, 2]

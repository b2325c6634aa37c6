"""Scores by subgroup, the columns that predictions carry, and which of their values travel."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import runner
from tests.decisions.support import TARGET, cohort, part
from tests.output.support import local_client, run_id
from tests.support import quick

SITES = ["Leeds", "=York", "<b>Hull</b>", "Rye"]
DATA = cohort(800).assign(
    patient_id=[f"{n:04}" for n in range(800)],
    site=np.random.default_rng(0).choice(SITES, 800, p=[0.4, 0.3, 0.29, 0.01]),
    sex=np.tile(["F", "M"], 400),
)
SMALL = (TARGET, "k_grid=[15,25]", "dataset.path=cohort.csv")


@pytest.fixture(autouse=True)
def _file(_in_empty_folder):
    DATA.to_csv("cohort.csv", index=False)


def test_each_value_has_the_scores_of_its_test_rows_and_rare_ones_are_pooled():
    result = quick(*SMALL, "subgroups=site", "dataset.drop=site", "scoring=accuracy,roc_auc")
    test = part(result, "test")
    sites = DATA["site"].to_numpy()[test["row"]]
    found = {one.value: one for one in result.info.subgroups}
    assert list(found) == [*sorted(SITES[:3]), "(other)"]
    assert found["(other)"].rows == np.count_nonzero(sites == "Rye")
    for site in SITES[:3]:
        rows, scores = test[sites == site], found[site].scores
        hits = binomtest(int((rows["actual"] == rows["predicted"]).sum()), len(rows))
        assert scores["accuracy"].value == pytest.approx(hits.statistic)
        ends = scores["accuracy"].low, scores["accuracy"].high
        assert ends == pytest.approx(hits.proportion_ci(method="wilson"))
        area = roc_auc_score(rows["actual"], rows["probability_yes"])
        assert scores["roc_auc"].value == pytest.approx(area)


def test_numbers_and_dates_are_cut_into_bands_also_for_a_regression():
    data = DATA.assign(seen=pd.date_range("2020-01-01", periods=800), grade=DATA.index % 3)
    data.loc[:49, "age"] = np.nan
    data.to_csv("cohort.csv", index=False)
    settings = ("dataset.target=marker", "subgroups=age,seen,grade", "split.test=0", "scoring=mae")
    result = quick(*SMALL[1:], *settings, "cv=kfold", "cv.repeats=2")
    found = {(one.column, one.value): one for one in result.info.subgroups}
    low = data["age"].quantile(0.25, interpolation="lower")
    young = result.predictions[(data["age"] <= low).to_numpy()[result.predictions["row"]]]
    assert found["age", f"up to {low:g}"].rows == len(young) / 2
    error = (young["actual"] - young["predicted"]).abs().mean()
    assert found["age", f"up to {low:g}"].scores["mae"].value == pytest.approx(error)
    assert found["age", "(missing)"].rows == 50
    assert found["seen", "up to 2020-07-18"].rows == 200
    assert [value for column, value in found if column == "grade"] == ["0", "1", "2"]


def test_groups_that_the_test_set_lacks_are_scored_when_held_out_each_with_an_interval():
    data = DATA.assign(site=[f"site {n // 80}" for n in range(800)])
    result = quick(*SMALL[:2], "dataset.group=site", "subgroups=site,sex", data=data)
    sites = [one for one in result.info.subgroups if one.column == "site"]
    assert len(sites) == 8 and {one.part for one in sites} == {"validation"}
    assert all(one.scores["accuracy"].low for one in sites)
    assert result.info.subgroups[-1].part == "test"


def logged(result):
    """All text that a run holds."""
    client, run = local_client(), run_id(result)
    files = Path(client.download_artifacts(run, "")).glob("*.*")
    texts = [file.read_text() for file in files if file.suffix != ".parquet"]
    return "".join([str(client.get_run(run).data), *texts])


def test_group_values_are_named_in_the_terminal_and_travel_only_as_subgroups():
    settings = (*SMALL, "dataset.group=site", "cv=loo", "split.test=0", "tracking.predictions=true")
    result = runner.run(*settings)
    held = result.predictions.query("site == 'Leeds'")
    line = next(line for line in repr(result).splitlines() if "Leeds" in line)
    assert line.split()[-2:] == [str(len(held)), f"{(held.actual == held.predicted).mean():.4f}"]
    sent = logged(result)
    assert '"predicted"' in sent and "Leeds" not in sent and '"0799"' not in sent
    assert f"4 groups and {np.sum(DATA['ill'] == 'yes')} positive cases" in sent

    named = runner.run(*settings, "subgroups=site")
    scores = local_client().get_run(run_id(named)).data.metrics
    assert scores["subgroups/site Leeds/accuracy"] == (held.actual == held.predicted).mean()
    assert "&lt;b&gt;Hull" in logged(named) and "<b>Hull" not in logged(named)


@pytest.mark.parametrize("in_memory", [False, True])
def test_predictions_carry_id_group_and_time_and_are_read_back_alike(in_memory):
    days = pd.date_range("2020-01-01", periods=800)
    data = DATA.assign(fold=[f"=ward {n // 8}" for n in range(800)], decision_day=days[::-1])
    data["visit_id"] = range(800)
    data.loc[5, "patient_id"] = None
    data.to_csv("cohort.csv", index=False)
    source = {"data": data} if in_memory else {}
    roles = ("dataset.group=fold", "dataset.time=decision_day", "tracking=none", "output_dir=job")
    result = runner.run(*SMALL[: 2 if in_memory else 3], *roles, **source)
    table, rows = result.predictions, data.iloc[result.predictions["row"]]
    assert list(table)[7:] == ["patient_id", "fold_input", "decision_day", "visit_id"]
    assert table["patient_id"].fillna("").tolist() == rows["patient_id"].fillna("").tolist()
    assert table["fold_input"].tolist() == rows["fold"].tolist()
    assert pd.to_datetime(table["decision_day"]).tolist() == rows["decision_day"].tolist()
    pd.testing.assert_frame_equal(runner.load("job").predictions, table)
    assert "'=ward" in Path("job/predictions.csv").read_text()
    assert "Calibration" in Path("job/report.html").read_text()


def test_the_mlflow_model_decides_at_the_threshold_and_gives_probabilities():
    import mlflow.pyfunc

    result = runner.run(*SMALL, "threshold=0.15", "tracking.register=risk", "report=false")
    client = local_client()
    assert client.get_run(run_id(result)).data.metrics["threshold"] == 0.15
    [version] = client.search_model_versions("name = 'risk'")
    assert version.run_id == run_id(result)
    model = mlflow.pyfunc.load_model(client.download_artifacts(run_id(result), "model"))
    rows = DATA[result.summary["features"]]
    chances = model.predict(rows, params={"probabilities": True})["probability_yes"]
    assert chances.between(0.15, 0.5).any()
    assert ((model.predict(rows) == "yes") == (chances >= 0.15)).all()

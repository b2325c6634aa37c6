"""What a newcomer sees on following the links that `ui` and a job print."""

import json
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

import runner
from runner import InputError
from runner.cli import execute
from runner.output.tracking import view
from runner.output.tracking.destination import find_destination
from runner.output.tracking.ui import links, serve
from tests.browser import browser  # noqa: F401
from tests.output.support import (
    SMALL,
    all_runs,
    free_port,
    history,
    local_client,
    mlflow_server,
    old_python,
    run_id,
    started,
    unpack_first_release,
)

FEW = ("report=false", "cv.n_splits=3")
SCORE = "metrics.`best_cv_accuracy`"


@pytest.fixture
def page(browser):  # noqa: F811
    page = browser.new_page(viewport={"width": 1920, "height": 1200})
    page.set_default_timeout(120_000)
    yield page
    page.close()


def cells(page, column):
    """A column of the runs table, from top to bottom."""
    page.locator(f'.ag-row [col-id="{column}"]').first.wait_for()
    found = page.locator(f'.ag-row [col-id="{column}"]').all()
    return [cell.inner_text() for cell in sorted(found, key=lambda cell: cell.bounding_box()["y"])]


def visit(page, link):
    page.goto("about:blank")  # a link that differs only after "#" would not load anew
    page.goto(link)


def by_title(printed):
    """The first word of each set's title, with its two links."""
    found = re.findall(r"^(\w+).*\n +Runs +(\S+)\n +Curves +(\S+)", printed, re.MULTILINE)
    return {title: pair for title, *pair in found}


def lines_of(page, key):
    cards = page.get_by_test_id("experiment-view-compare-runs-card")
    chart = cards.filter(has_text=key).first.locator(".js-plotly-plot")
    chart.locator(".scatterlayer .trace .point").first.wait_for(state="attached")
    lines = chart.evaluate("plot => plot.data.map(line => [line.x, line.y])")
    return {tuple(zip(x, y, strict=True)) for x, y in lines if x}


def compared(page, key):
    """A metric's row in Compare, which draws only the rows in sight, and their values apart."""
    page.get_by_text("baseline_accuracy").last.wait_for()
    grids, label = page.get_by_role("grid"), page.get_by_text(key)
    for top in range(0, 3000, 150):
        grids.evaluate_all("(grids, top) => grids.forEach(grid => grid.scrollTop = top)", top)
        page.wait_for_timeout(500)
        for box in (each.bounding_box() for each in label.all()):
            values = grids.last.get_by_text(re.compile(r"^[\d.]+$")).all()
            level = [v for v in values if abs(v.bounding_box()["y"] - box["y"]) < box["height"]]
            if level:
                return [float(value.inner_text()) for value in level]
    return []


@pytest.mark.services
def test_the_links_a_runs_page_and_compare(page):
    unpack_first_release()
    assert execute(["-m", "dataset=iris", *FEW, "preprocess=none,standard", "k_grid=1..9,900"]) == 1
    runner.run("dataset=iris", *FEW, "k_grid=[1,60]", "model.grid.weights=[uniform,distance]")
    runner.run("dataset=iris", *FEW, "model=linear")
    iris = [run for run in all_runs(local_client()) if run.data.params.get("dataset") == "iris"]
    iris = [run for run in iris if run.info.status == "FINISHED"]
    iris.sort(key=lambda run: -run.data.metrics["best_cv_accuracy"])
    tables = ("wine", "diabetes", "breast_cancer", "series")
    others = [runner.run(f"dataset={table}", *FEW, "k_grid=3") for table in tables]

    port = free_port()
    with started("-m", "runner", "ui", "--port", port, stdout=subprocess.PIPE) as ui:
        printed = by_title("".join(iter(ui.stdout.readline, "Ctrl-C stops the UI.\n")))
        assert list(printed)[:2] == ["series", "breast_cancer"]
        visit(page, printed["iris"][0])
        scores = [run.data.metrics["best_cv_accuracy"] for run in iris]
        assert list(map(float, cells(page, SCORE))) == pytest.approx(scores, abs=1e-4)
        for tag in ("interval", "vs_leader", "winner"):
            shown = cells(page, f"tags.`{tag}`")
            assert set(shown) - {"-"} == {run.data.tags.get(tag) for run in iris} - {None}
        grid = page.locator(".ag-root").bounding_box()
        last = page.locator('.ag-header [col-id="tags.`vs_leader`"]').bounding_box()
        assert last["x"] + last["width"] <= grid["x"] + grid["width"]
        visit(page, printed["diabetes"][0])
        errors = list(map(float, cells(page, "metrics.`best_cv_rmse`")))
        assert (len(errors), sorted(errors)) == (2, errors)

        visit(page, printed["iris"][1])
        client = local_client()
        along_k = {tuple(history(client, run.info.run_id, "by_k/accuracy_mean")) for run in iris}
        assert lines_of(page, "by_k/accuracy_mean") == along_k - {()}
        (linear,) = (run.info.run_id for run in iris if run.data.params["model"] == "linear")
        x, y = (dict(history(client, linear, f"by_C/{key}")) for key in ("value", "accuracy_mean"))
        along_c = tuple(zip(x.values(), y.values(), strict=True))
        assert lines_of(page, "by_C/accuracy_mean") == {along_c}

        later = runner.run("dataset=wine", *FEW, "k_grid=[5,90]")
        assert later.summary["best_index"] == 0
        winner = later.summary["best"]["scores"]["accuracy"]["mean"]
        visit(page, later.summary["mlflow"]["url"])
        folds = ", ".join(f"{score:.4f}" for score in later.fold_scores["accuracy"][:, 0])
        page.get_by_text(f"By fold: {folds}").wait_for()
        row = page.get_by_role("row").filter(has_text="cv/accuracy_mean")
        assert str(winner)[:5] in row.inner_text()

        both = json.dumps([run_id(later), run_id(others[0])])
        experiment = json.dumps([later.summary["mlflow"]["experiment_id"]])
        visit(page, f"http://127.0.0.1:{port}/#/compare-runs?runs={both}&experiments={experiment}")
        winners = [winner, others[0].info.cv.mean]
        assert compared(page, "cv/accuracy_mean") == pytest.approx(winners, abs=1e-3)

        page.goto("about:blank")
        ui.send_signal(signal.SIGTERM)
        assert ui.wait(60) == 0
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))


def copy_run(run, client, experiment_id):
    copy = client.create_run(experiment_id, run.info.start_time).info.run_id
    metrics = [Metric(key, value, 0, 0) for key, value in run.data.metrics.items()]
    params, tags = run.data.params.items(), run.data.tags.items()
    client.log_batch(copy, metrics, [Param(*p) for p in params], [RunTag(*t) for t in tags])
    client.log_inputs(copy, run.inputs.dataset_inputs)
    client.set_terminated(copy)


@pytest.mark.services
@pytest.mark.parametrize("version", ["2.22", "3.8"])
def test_the_links_open_on_an_older_server(page, version):
    unpack_first_release("old")
    Path("server").mkdir()
    old = MlflowClient(f"sqlite:///{Path(shutil.copy('old/outputs/mlflow.db', '.')).absolute()}")
    with mlflow_server("server", python=old_python(version)) as uri:
        experiment_id = (client := MlflowClient(uri)).create_experiment("cv-runner")
        for run in all_runs(old):
            copy_run(run, client, experiment_id)
        result = runner.run("dataset=iris", *FEW, "k_grid=[5,60]", f"tracking.uri={uri}")
        runner.run("dataset=wine", *FEW, "k_grid=3", f"tracking.uri={uri}")
        table, curves = by_title(links(find_destination(uri)))["iris"]
        visit(page, table)
        scores = list(map(float, cells(page, SCORE)))
        assert (len(scores), sorted(scores, reverse=True)) == (2, scores)
        visit(page, curves)
        along_k = tuple(history(client, run_id(result), "by_k/accuracy_mean"))
        assert lines_of(page, "by_k/accuracy_mean") == {along_k}
        visit(page, result.summary["mlflow"]["url"])
        page.get_by_text("By fold:").wait_for()


def test_a_jobs_link_has_the_port_that_ui_last_took(store):
    port = free_port()
    view.claim_port(find_destination(), port)
    assert f"127.0.0.1:{port}/" in runner.run(*SMALL).summary["mlflow"]["url"]
    assert view.claim_port(find_destination(), None) == port


def test_ui_makes_no_empty_store(tmp_path):
    with pytest.raises(InputError, match="no runs yet"):
        serve()
    assert not list(tmp_path.iterdir())


def test_ui_refuses_a_port_that_is_taken(store):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        serve(port=taken.getsockname()[1])

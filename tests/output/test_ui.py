"""What a newcomer sees on following the links that `ui` prints."""

import re
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from runner import InputError
from runner.cli import execute
from runner.output.tracking.ui import serve
from tests.browser import browser  # noqa: F401
from tests.output.support import all_runs, history, started


def cells(page, column):
    """A column of the runs table, from top to bottom."""
    found = page.locator(f'.ag-row [col-id="{column}"]').all()
    return [cell.inner_text() for cell in sorted(found, key=lambda cell: cell.bounding_box()["y"])]


def test_the_links_show_ranked_runs_and_their_curves(browser, store):  # noqa: F811
    sweep = ["-m", "preprocess=none,standard", "k_grid=1..9,900", "report=false"]
    assert execute(sweep) == 1
    runs = [run for run in all_runs(store) if run.info.status == "FINISHED"]
    runs.sort(key=lambda run: -run.data.metrics["best_cv_accuracy"])
    with started("-m", "runner", "ui", stdout=subprocess.PIPE) as ui:
        table, curves = (re.search(r"http\S+", ui.stdout.readline())[0] for _ in range(2))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(120_000)
        page.goto(table)
        page.locator('.ag-row [col-id="metrics.`test_accuracy`"]').first.wait_for()
        names = cells(page, "attributes.`Run Name`")
        assert "preprocess=standard" in names[0]
        assert "preprocess=none" in names[1]
        assert ["k_grid=900" in name for name in names] == [False, False, True, True]
        for key in ("best_k", "best_cv_accuracy", "test_accuracy"):
            shown = cells(page, f"metrics.`{key}`")[:2]
            assert list(map(float, shown)) == [run.data.metrics[key] for run in runs]
        grid = page.locator(".ag-root").bounding_box()
        last = page.locator('.ag-header [col-id="metrics.`test_accuracy`"]').bounding_box()
        assert last["x"] + last["width"] <= grid["x"] + grid["width"]

        page.goto(curves)
        chart = page.locator(".js-plotly-plot").first
        chart.locator(".scatterlayer .trace").nth(1).wait_for(state="attached")
        lines = chart.evaluate("plot => plot.data.map(line => [line.x, line.y])")
        drawn = {tuple(zip(x, y, strict=True)) for x, y in lines if x}
        assert drawn == {tuple(history(store, run.info.run_id, "cv/accuracy_mean")) for run in runs}

        page.close()
        ui.send_signal(signal.SIGTERM)
        assert ui.wait(60) == 0
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", urlsplit(table).port))


def test_ui_makes_no_empty_store(tmp_path):
    with pytest.raises(InputError, match="no runs yet"):
        serve()
    assert not list(tmp_path.iterdir())


def test_ui_refuses_a_port_that_is_taken(store):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        serve(port=taken.getsockname()[1])

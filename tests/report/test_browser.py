import re

import pytest

from runner.output.report.page import job_page, sweep_page
from runner.sweep.ranking import Outcome, rank_jobs
from tests.browser import browser  # noqa: F401
from tests.report.support import ODD_LABELS, ODD_TARGET, job, many_classes, odd_frame
from tests.support import quick


def sweep():
    results = [job("dataset=wine", f"preprocess={name}") for name in ("none", "standard")]
    names = ["dataset.path=" + "long/" * 20, "<img src=x>"]
    return sweep_page(rank_jobs(list(map(Outcome.of, names, results))), [r.info for r in results])


PAGES = {
    "binary": lambda: job_page(job()),
    "time": lambda: job_page(job("dataset=series")),
    "26 classes": lambda: job_page(quick("k_grid=1..3", data=many_classes(26, 15))),
    "odd names": lambda: job_page(quick("dataset.target=-1", data=odd_frame())),
    "sweep": sweep,
}


@pytest.fixture
def tab(browser):  # noqa: F811
    tab = browser.new_page()
    yield tab
    tab.close()


@pytest.mark.parametrize("name", PAGES)
def test_a_page_loads_nothing_and_fits_a_desktop_and_a_phone(tab, tmp_path, name):
    file = tmp_path / "report.html"
    file.write_text(PAGES[name](), encoding="utf-8")
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.goto(file.as_uri())
    assert (requests, complaints) == ([file.as_uri()], [])
    assert tab.locator("script, img").count() == 0
    for width in (1200, 360):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        assert tab.locator("h1").bounding_box()["y"] < 150
        assert tab.locator("svg").first.bounding_box()["width"] > 230


def test_the_winners_dot_stands_at_its_k_on_the_scale(tab):
    result = job("k_grid=[10,20,30]")
    tab.set_content(job_page(result))
    plot, k = tab.locator(".plot").first, result.summary["best"]["params"]["n_neighbors"]
    dot = plot.locator("use").last.bounding_box()
    tick = plot.locator(".x.tick", has_text=str(k)).bounding_box()
    assert dot["x"] + dot["width"] / 2 == pytest.approx(tick["x"], abs=1.5)


def test_a_page_shows_in_a_frame_that_allows_no_scripts(tab):
    tab.set_content('<iframe sandbox="" width="900" height="700"></iframe>')
    tab.evaluate("page => document.querySelector('iframe').srcdoc = page", PAGES["odd names"]())
    frame = tab.frame_locator("iframe")
    assert not frame.locator(".methods").is_visible()
    frame.get_by_role("heading", name="Methods").click()
    assert ODD_TARGET in frame.locator(".methods").inner_text()
    assert sorted(frame.locator("#confusion tbody th").all_inner_texts()) == sorted(ODD_LABELS)
    assert frame.locator(".plot .title", has_text="accuracy").first.is_visible()


def test_a_dark_theme_reaches_the_text_and_the_plots_and_a_phone_keeps_the_explanations(tab):
    def brightness(selector, style):
        colour = tab.locator(selector).first.evaluate(f"e => getComputedStyle(e).{style}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    tab.set_viewport_size({"width": 360, "height": 800})
    tab.set_content(job_page(job()))
    assert tab.get_by_text("rows that took no part in fitting").is_visible()
    for theme, dark in (("light", False), ("dark", True)):
        tab.emulate_media(color_scheme=theme)
        assert (brightness("body", "backgroundColor") < 128) == dark
        assert (brightness("h1", "color") > 128) == dark
        assert (brightness("svg path[style*='fill: none']", "stroke") > 128) == dark

"""Long jobs say so. The clock here is one that the fits move, so nothing is really timed."""

import re
import time

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

import runner
from runner.cli.plan import format_time
from runner.config.compose import load_config
from runner.engines import dispatch
from runner.prepare.job import prepare
from runner.prepare.objects import from_keywords

ROWS = 10_000
QUIET = ("tracking=none", "output_dir=null", "n_jobs=1", "split.test=0")


class Slow(DummyClassifier):
    """A fit on 9,000 rows takes `seconds`."""

    now = 0.0

    def __init__(self, seconds=60, power=1):
        super().__init__()
        self.seconds, self.power = seconds, power

    def fit(self, X, y):
        Slow.now += self.seconds * (len(y) / 9000) ** self.power
        return super().fit(X, y)


@pytest.fixture
def data(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", lambda: Slow.now)
    return np.random.default_rng(0).normal(size=(ROWS, 2)), np.arange(ROWS) % 2


@pytest.mark.parametrize(
    ("power", "more", "minutes"),
    [(1, "cv=kfold", 10), (2, "cv=kfold", 10), (1, "cv.repeats=3", 30), (1, "cv=time_series", 5.6)],
)
def test_the_plan_extrapolates_from_a_few_small_fits(data, power, more, minutes):
    job = prepare(load_config([*QUIET, more, from_keywords(Slow(60, power))], True), data)
    before = Slow.now
    said = float(re.search(r"roughly (\d+) min", format_time(job))[1])
    assert said == pytest.approx(minutes, rel=0.2)
    assert Slow.now - before < 0.05 * 60 * minutes


@pytest.mark.parametrize("line", ["cv=loo", "cv=lpo preprocess=none", "model=linear,tree nested=2"])
def test_the_plan_times_every_engine(cli, line):
    assert re.search(r"(?m)^Time +(a few seconds|roughly)", cli(f"plan dataset=iris {line}").out)


def test_a_log_gets_the_time_left_from_the_first_fit(data, capsys):
    runner.run(*QUIET, data=data, model=Slow())
    assert capsys.readouterr().err.startswith("Slow: 1 of 10 fits, about 9 min left\n")


def test_the_time_left_covers_the_later_models(data, capsys, monkeypatch):
    models = {"first": Slow(), "second": Slow(120)}
    runner.run(*QUIET, data=data, model=models)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "first: 1 of 10 fits, about 9 min left; roughly 29 min with 1 more model"
    assert re.fullmatch(r"second: \d of 10 fits, about \d min left", lines[-1])

    monkeypatch.setattr(dispatch, "TIMED_FROM_ROWS", ROWS + 1)
    runner.run(*QUIET, data=data, model=models)
    assert capsys.readouterr().err.splitlines()[0].endswith("9 min left; then 1 more model")

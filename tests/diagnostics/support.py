import numpy as np
import pandas as pd

from runner.config.compose import load_config
from runner.prepare.job import prepare

ALL_ROWS = "split.test=0"


def table(rows, classes=2, signal=1.0, seed=0):
    """Column a matters most, b half as much and c not at all. No classes: y is a number."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    y = signal * (2 * frame.a + frame.b) + random.normal(size=rows)
    return frame.assign(y=pd.qcut(y, classes, labels=False) if classes else y)


def settings(*arguments):
    return "dataset.target=y", "n_jobs=1", *arguments


def job_for(frame, *arguments):
    return prepare(load_config(settings(*arguments), in_memory=True), frame)

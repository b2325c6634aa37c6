"""Plans for small made-up tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from runner.config.compose import load_config
from runner.config.relevance import set_aside_under
from runner.prepare.job import read_dataset, strategy_of
from runner.splits.make import make_plan


def table(rows=60, classes=2, seed=0, **columns):
    """Three noise columns and a target `y`, which is a number if `classes` is 0."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    y = random.permutation(rows) % classes if classes else random.normal(size=rows)
    return frame.assign(**{"y": y} | columns)


def planned(frame, *arguments):
    config = load_config(["dataset.target=y", *arguments])
    dataset = read_dataset(config, frame)
    strategy = strategy_of(config, dataset)
    aside = set_aside_under(config, strategy.name, strategy.forward)
    plan = make_plan(strategy, dataset)
    return replace(plan, notices=aside + plan.notices)


def pairs(plan, splits=None):
    """Each split's training and held-out rows, as positions in the Dataset."""
    return [
        (plan.train[plan.splits.train(split)], plan.train[plan.splits.held_out(split)])
        for split in (plan.main if splits is None else splits)
    ]


def as_sets(splits, rows=None):
    return [tuple(set(side if rows is None else rows[side]) for side in split) for split in splits]


def message(plan, code):
    [text] = [notice.message for notice in plan.notices if notice.code == code]
    return text

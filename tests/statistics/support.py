"""Small data sets, and the scoring layer run on its own."""

import numpy as np

from runner.config.compose import load_config
from runner.engines.dispatch import predict
from runner.inference.evaluate import evaluate
from runner.parallel.workers import Workers
from runner.prepare.job import prepare


def blobs(rows, classes, apart=1.0, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    return rng.normal(size=(rows, 3)) + apart * y[:, None], y


def line(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return x, x[:, 0] + rng.normal(size=rows)


def job_for(data, *arguments):
    fixed = ("tracking=none", "output_dir=null", "n_jobs=1")
    return prepare(load_config((*fixed, *arguments)), data)


def predictions_of(job):
    return predict(job.assignments, Workers(job.config.n_jobs))


def evaluation_of(job, predictions=None):
    return evaluate(job, predictions or predictions_of(job))

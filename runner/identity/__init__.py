"""A job's identity: all that its scores depend on. Saved work is reused only under the same one."""

import platform
from typing import Any

from sklearn.base import clone

from runner.config.passed import is_mark, map_leaves, passed_among
from runner.config.study import NO_BEARING_ON_SCORES, as_study
from runner.identity.content import Digester
from runner.identity.sources import provenance, runner_digest
from runner.job import Job

Identity = dict[str, str]  # digests, under the words that a refusal uses

_EVERY_JOB_USES = ("numpy", "pandas", "scipy", "sklearn")


def identity_of(job: Job) -> Identity:
    digest = Digester()
    parts = {
        "data": digest([job.dataset.digest, job.dataset.given]),
        "splits": digest(job.plan.fingerprint),
        "settings": digest(_settings(job)),
        "estimators, splitters or scorers": digest(_objects(job)),
    }
    files, versions = provenance({*digest.modules, *_EVERY_JOB_USES}, digest.imports)
    return parts | {
        "code": digest(files),
        "library versions": digest([versions, platform.python_version(), runner_digest()]),
    }


def difference(earlier: Identity, identity: Identity) -> str | None:
    """How the job of some saved work differs from this one, to follow "the work of"."""
    if earlier.keys() != identity.keys():
        return "another release of cv-runner, which load, compare, predict and sync still read"
    # The first difference explains those after it: other data make other splits, and so on.
    differing = next((name for name in identity if earlier[name] != identity[name]), None)
    return differing and f"a job with other {differing}"


def _settings(job: Job) -> Any:
    study = {key: to for key, to in as_study(job.config).items() if key not in NO_BEARING_ON_SCORES}
    for key in ("path", "test_path"):  # the content counts, not where it lies
        study.get("dataset", {}).pop(key, None)
    # An object's description may hold its address. `_objects` has its content.
    return map_leaves(lambda each: None if is_mark(each) else each, study)


def _objects(job: Job) -> list[Any]:
    # What an estimator has learnt before has no bearing, since each fit starts from a clone.
    learners = [
        (clone(each.estimator), [_unfitted(params) for params in each.grid], each.simpler)
        for each in job.grid.learners
    ]
    scorers = [metric.scorer for metric in job.metrics]
    return [learners, scorers, job.splitter, [*map(_unfitted, passed_among(job.config))]]


def _unfitted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unfitted(item) for key, item in value.items()}
    return clone(value) if hasattr(value, "fit") and hasattr(value, "get_params") else value

"""Read, split and check a job, without fitting."""

from collections.abc import Sequence
from typing import Any

from runner.config.passed import Passed, passed_among
from runner.config.relevance import set_aside_under
from runner.config.schema import JobConfig
from runner.data.dataset import Dataset
from runner.data.given import load_given
from runner.data.load import load_dataset
from runner.data.options import DatasetOptions
from runner.decisions.threshold import check_threshold
from runner.engines.dispatch import ENGINES, REFIT_ONLY
from runner.engines.knn.leave_p_out import has_closed_form, is_affordable
from runner.job import Job
from runner.messages import InputError, Notice
from runner.metrics.names import Metric, choose_metrics
from runner.prepare.learners import Learners
from runner.prepare.permitted import refuse_places
from runner.prepare.recipes import models_of, task_of_objects
from runner.prepare.targets import build, scorer
from runner.splits.make import make_plan
from runner.splits.plan import Plan
from runner.splits.resampling import Resampling, Strategy, resolve


def prepare(config: JobConfig, data: Any = None) -> Job:
    dataset = read_dataset(config, data)
    config = _unscaled_if_sparse(config, dataset)
    scorers = [scorer(each) for each in config.scoring]
    metrics = choose_metrics(scorers, dataset, config.cost.prices)
    if config.threshold is not None:
        check_threshold(config.threshold, dataset, metrics)
    strategy = strategy_of(config, dataset)
    set_aside = set_aside_under(config, strategy.name, strategy.forward)
    learners = Learners.of(config, dataset, metrics)
    refuse_places([learner.examples for _, learner in learners.made], passed_among(config))
    closed_form, of_closed_form = _closed_form(learners, strategy, metrics)
    if closed_form and config.ties == "share":
        config = config.model_copy(update={"ties": "random"})
        learners = Learners.of(config, dataset, metrics)
    plan = make_plan(strategy, dataset, closed_form)
    grid = learners.grid_for(plan)
    race, no_race = _race(config, plan)
    notices = (
        *(*config.notices, *dataset.notices, *set_aside),
        *(*plan.notices, *learners.notices, *of_closed_form, *no_race),
    )
    job = Job(
        dataset,
        plan,
        grid,
        metrics,
        select=config.select,
        seed=config.seed,
        engines=ENGINES if config.engine == "auto" else REFIT_ONLY,
        config=config,
        notices=notices,
        splitter=strategy.splitter,
        race=race,
        threshold=config.threshold,
        refits_on_all=config.final == "all",
        keeps_probabilities=True,
    )
    job.check()
    job.diagnostics.check(job)
    return job


def read_dataset(config: JobConfig, data: Any = None) -> Dataset:
    settings, groups = dict(config.dataset), None
    if isinstance(config.dataset.group, Passed):
        groups, settings["group"] = config.dataset.group.value, None
    if settings["task"] == "auto":
        settings["task"] = task_of_objects(config)
    if settings["duplicates"] == "auto" and (config.cv.splitter or config.cv.column is not None):
        settings["duplicates"] = "keep"  # the user's splits stand
    options = DatasetOptions(**settings, fold=config.cv.column, subgroups=config.subgroups)
    in_time_order = config.cv.name == "time_series"
    as_given = [
        (model.preprocess or config.preprocess.name) == "given" for model in models_of(config)
    ]
    if data is not None and options.test_path is None and (groups is not None or any(as_given)):
        return load_given(options, data, groups, in_time_order, typed=not all(as_given))
    if groups is not None:
        raise InputError(
            "An array of groups does not go with rows from a file or a bundled set. Make the "
            "groups a column of each table, and give its name."
        )
    return load_dataset(options, data, in_time_order)


def strategy_of(config: JobConfig, dataset: Dataset) -> Strategy:
    cv = {key: value for key, value in config.cv if key not in ("column", "splitter")}
    split = {key: value for key, value in config.split if key != "name"}
    splitter = build(config.cv.splitter) if config.cv.splitter else None
    is_passed = isinstance(config.cv.splitter.get("_target_"), Passed)
    if not (splitter is None or is_passed or hasattr(splitter, "split")):
        raise InputError(
            "cv.splitter._target_ must name a splitter, such as sklearn.model_selection.KFold."
        )
    resampling = Resampling(
        **cv, **split, splitter=splitter, nested=config.nested, seed=config.seed
    )
    return resolve(resampling, dataset)


def _unscaled_if_sparse(config: JobConfig, dataset: Dataset) -> JobConfig:
    """Standardising gives a column that is nearly always zero a huge weight where it is not."""
    if not dataset.sparse or "preprocess" in config.typed or config.preprocess.name != "standard":
        return config
    message = "The rows are sparse, so they are not scaled. Set preprocess=standard to scale them."
    preprocess = config.preprocess.model_copy(update={"name": "none"})
    notices = (*config.notices, Notice("unscaled", message))
    return config.model_copy(update={"preprocess": preprocess, "notices": notices})


def _race(config: JobConfig, plan: Plan) -> tuple[bool, tuple[Notice, ...]]:
    """Whether to race, and a notice if that was asked for in vain."""
    if not config.search.race or (len(plan.main) > 1 and plan.leave_p is None):
        return config.search.race, ()
    cause = "the closed form runs no folds" if plan.leave_p else "there is only one split"
    return False, (Notice("set_aside", f"search.race=true is set aside: {cause}."),)


def _closed_form(
    learners: Learners, strategy: Strategy, metrics: Sequence[Metric]
) -> tuple[bool, tuple[Notice, ...]]:
    """Whether leave-p-out can go without listing its splits, and what to say of that."""
    dataset, each = learners.dataset, [learner for _, learner in learners.made]
    shares = learners.config.ties == "share"
    if not (
        (strategy.name, strategy.nested, learners.config.engine) == ("lpo", 0, "auto")
        and not (shares and "ties" in learners.config.typed)
        and learners.config.threshold is None
        and all(metric.from_loss for metric in metrics)
        and all(has_closed_form(learner, dataset) for learner in each)
    ):
        return False, ()
    rows = len(dataset) - strategy.test
    if all(is_affordable(learner, dataset, rows, strategy.p) for learner in each):
        message = (
            "The closed form needs one order of the neighbours, so it runs with ties=random. "
            "Set ties=share to list the splits instead."
        )
        return True, (Notice("random_ties", message),) if shares else ()
    message = "The closed form would take too long here. A smaller cv.p or k_grid would allow it."
    return False, (Notice("closed_form_too_costly", message),)

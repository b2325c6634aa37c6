"""Values as a shell passes them, and what is said about bad ones."""

import logging
import shutil
from itertools import zip_longest
from operator import attrgetter
from pathlib import Path

import hydra
import pytest
from hydra.core.global_hydra import GlobalHydra

from runner import InputError
from runner.config import presets
from runner.config.compose import load_config
from runner.config.hydra_compose import compose
from runner.config.keys import SECTIONS
from runner.config.presets import BUILT_IN, CONF, SearchPath


def load(*arguments):
    return load_config(arguments)


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("k_grid=5", (5,)),
        ("k_grid=[1,3,5]", (1, 3, 5)),
        ("k_grid=1,3,5", (1, 3, 5)),
        ("k_grid=1..7:2", (1, 3, 5, 7)),
        ("k_grid=[1..3, 10, 2]", (1, 2, 3, 10)),
        ("k_grid=range(1,6,2)", (1, 3, 5)),
        ("k_grid=auto", None),
        ("dataset.positive=>50K", ">50K"),
        ("dataset.positive=yes", "yes"),
        ("dataset.positive=True", "True"),
        ("dataset.positive=None", "None"),
        ("dataset.positive=1e3", "1e3"),
        ("dataset.positive=007", "007"),
        ("dataset.positive=${x}", "${x}"),
        ("dataset.positive='null'", "null"),
        ("dataset.target=-1", -1),
        ("dataset.target='0'", "0"),
        ("dataset.target=007", "007"),
        ("dataset.target=C6H6(GT)", "C6H6(GT)"),
        ("dataset.target=a=b", "a=b"),
        ("dataset.drop=[owner's age,'x, y',3]", ("owner's age", "x, y", 3)),
        ("dataset.time=Date,Time", ("Date", "Time")),
        ("dataset.na_values=[?,-200,NULL]", ("?", "-200", "NULL")),
        ("dataset.decimal=,", ","),
        ("dataset.date_format=%d/%m/%Y", "%d/%m/%Y"),
        ("split.test=25%", 0.25),
        ("split.test=252", 252),
        ("cv.gap=24h", "24h"),
        ("cv.shuffle=False", False),
        ("scoring=AUC,f1", ("auc", "f1")),
    ],
)
def test_a_value_is_read_as_its_key_needs(argument, expected):
    value = attrgetter(argument.partition("=")[0])(load(argument))
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize("name", ["données.csv", "data (1).csv", "a,b=c.csv", "${x} #1 & 'co'.csv"])
def test_file_names_stay_as_they_are(name):
    assert load(f"dataset.path={name}").dataset.path == Path(name).resolve()


@pytest.mark.parametrize(("typed", "meant"), [(",", ","), (" ", " "), ("\t", "\t"), ("\\t", "\t")])
def test_separators(typed, meant):
    assert load("dataset.path=a.txt", f"dataset.sep={typed}").dataset.sep == meant


def test_an_estimators_parameters_need_no_plus_and_keep_their_case():
    model = load(
        "model=svm",
        "model.grid.C=1,1e3",
        "+model.grid.class_weight=[null,balanced,{0:1,1:5}]",
        "model.estimator={kernel:poly,shrinking:false}",
    ).model
    assert model.grid == {"C": [1, 1000.0], "class_weight": [None, "balanced", {0: 1, 1: 5}]}
    assert model.estimator == {"kernel": "poly", "shrinking": False}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cv.nsplits=5", "Did you mean cv.n_splits"),
        ("+cv.typo=3", "no key 'cv.typo'"),
        ("target=y", "Did you mean dataset.target"),
        ("k=5", "Did you mean k_grid"),
        ("model.C=1", "model.estimator.C or model.grid.C"),
        ("cv=kfolds", "Did you mean kfold"),
        ("select=one-se", "Did you mean one_se"),
        ("dataset.task=regresion", "Did you mean regression"),
        ("model=sklearn.svm.NuSVC", "use model.estimator._target_=sklearn.svm.NuSVC"),
        ("model=tree model.grid.max_depth=1..99999999999", "more than 10,000 values"),
        ("model=[{name:svm,grid:3}]", "needs values by parameter"),
        ("model=[{name:svm,grid:[1]}]", "needs values by parameter"),
        ("model=[{name:svm,estimator:3}]", "estimator takes parameters by name"),
        ("model=[{name:all,grid:{C:[1]}}]", "all is several models"),
        ("model=['']", "There is no model="),
        ("-m model=glob(zz*)", "gives model no value"),
        ("hydra.mode=multi", "RUN, MULTIRUN"),
        ("n_jobs=true", "must be a whole number"),
        ("dataset=mine.csv", "dataset.path=mine.csv"),
        ("mine.csv", "dataset.path=mine.csv"),
        ("pla", "Did you mean plan"),
        ("missing.yaml", "Cannot read the study file"),
        ("--dataset.path x", "no flag --dataset.path. A setting is written dataset.path=VALUE"),
        ("dataset.path = a.csv", "no space on either side of ="),
        ("dataset.path=my grades.csv", 'use quotes: "dataset.path=my grades.csv"'),
        ("cv=kfold,loo", "add -m"),
        ("seed=1,2", "add -m"),
        ("-m seed=1,2", "sweep over seed"),
        ("split=60:20:20", "Use split=60-20-20"),
        ("split=80_20", "Use split=80-20"),
        ("k_grid=1:30:2", "base-60 number. Write 1..30:2"),
        ("k_grid=1..1000000000000000000000", "more than 10,000 values"),
        ("k_grid=0..5", "from 1"),
        ("k_grid=9..1", "upwards"),
        ("k_grid=[]", "from 1"),
        ("k_grid=2.5", "whole numbers"),
        ("cv.n_splits=2.5", "must be a whole number"),
        ("cv.n_splits=true", "must be a whole number"),
        ("cv.n_splits=1", "too few folds"),
        ("cv.shuffle=maybe", "must be true or false"),
        ("seed=-1", "greater than or equal to 0"),
        ("nested=1", "too few outer folds"),
        ("n_jobs=0", "-1 for all cores"),
        ("split.test=1.5", "neither a share"),
        ("split.test=0.6 split.validation=0.4", "add up to less than 1"),
        ("model=svm model.grid.C=[]", "nothing to try"),
        ("model=svm k_grid=5", "k_grid=5 does not apply: it is for model=knn"),
        ("cv=kfold split.validation=0.2", "it is for cv=holdout or shuffle"),
        ("split=60-20-20 cv.n_splits=5", "holdout, as a validation share is set"),
        ("dataset.test_path=t.csv split.test=0.2", "come from dataset.test_path"),
        ("parallel.address=tcp://127.0.0.1:1", "it is for parallel=dask"),
        ("hydra/launcher=nothing", "Could not find 'hydra/launcher/nothing'"),
    ],
)
def test_bad_settings_get_the_cause_and_the_cure(arguments, message):
    with pytest.raises(InputError) as refusal:
        load(*arguments.split())
    assert message in str(refusal.value)


def test_a_presets_key_that_does_not_apply_is_set_aside():
    config = load("split=60-20-20", "cv=kfold")
    assert config.split.validation is None
    assert [notice.message.split()[0] for notice in config.notices] == ["split.validation=0.2"]
    assert not load("dataset.test_path=t.csv").notices


def test_any_axis_takes_a_range_as_k_does():
    config = load("model=tree", "model.grid.max_depth=1..5:2,null", "model.grid.splitter='1..2'")
    assert config.model.grid == {"max_depth": [1, 3, 5, None], "splitter": ["1..2"]}


def test_null_turns_tracking_and_scaling_off_but_an_empty_section_keeps_the_default():
    for config in (
        load("tracking=null", "preprocess=null"),
        load({"tracking": None, "preprocess": None}),
    ):
        assert (config.tracking.name, config.preprocess.name) == ("none", "none")
    Path("study.yaml").write_text("tracking:\n  # uri: later\npreprocess:\n")
    config = load("study.yaml")
    assert (config.tracking.name, config.preprocess.name) == ("mlflow", "standard")


def test_each_job_gets_a_new_folder():
    first, second = load().output_dir, load().output_dir
    assert first != second
    assert first.parent == Path.cwd() / "outputs"
    assert load("output_dir=null").output_dir is None
    assert load("output_dir=007").output_dir == Path.cwd() / "007"


def test_every_built_in_option_is_named_as_its_file_and_is_what_hydra_composes():
    for picks in zip_longest(*map(BUILT_IN.options, SECTIONS)):
        picked = {group: option for group, option in zip(SECTIONS, picks, strict=True) if option}
        preset = BUILT_IN.preset(picked)
        overrides = [f"{group}={option}" for group, option in picked.items()]
        assert preset.settings == compose(CONF, "config", overrides)[0]
        assert {group: preset.settings[f"{group}.name"] for group in picked} == picked
        assert not preset.hydra


@pytest.mark.parametrize(
    "text",
    [
        "name: kfold\nn_splits: ${cv.p}",
        "defaults: [kfold, _self_]\nn_splits: 2",
        "# @package _global_\ncv: {name: kfold, n_splits: 2}",
    ],
)
def test_an_option_added_to_conf_may_use_all_of_hydra(text, monkeypatch):
    copy = shutil.copytree(CONF, Path("conf").absolute())
    name = f"own{len(text)}"  # a built-in file is read once
    (copy / "cv" / f"{name}.yaml").write_text(text)
    monkeypatch.setattr(presets, "CONF", copy)
    monkeypatch.setattr(presets, "BUILT_IN", SearchPath(copy))
    settings = presets.BUILT_IN.preset({"cv": name}).settings
    assert (settings["cv.name"], settings["cv.n_splits"]) == ("kfold", 2)


def test_a_users_own_options():
    Path("mine/cv").mkdir(parents=True)
    for folds in (4, 5):  # an edit between two calls counts
        Path("mine/cv/few.yaml").write_text(f"name: kfold\nn_splits: {folds}\n")
        assert load("cv=few", "--config-dir", "mine", "seed=1").cv.n_splits == folds
    Path("mine/cv/loo.yaml").write_text("name: kfold\n")
    with pytest.raises(InputError, match="built-in option's name"):
        load("cv=loo", "--config-dir", "mine")


def test_a_users_own_primary_config():
    Path("mine").mkdir()
    Path("mine/main.yaml").write_text("defaults: [config, _self_]\nseed: 7\n")
    assert load("-cd", "mine", "-cn", "main").seed == 7


def test_a_calling_application_keeps_its_hydra_and_its_logging(tmp_path):
    Path("app.yaml").write_text("answer: 42\n")
    before = (Path.cwd(), list(logging.root.handlers), logging.root.level)
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.2"):
        load("--config-dir", ".", "cv=loo")
        assert hydra.compose("app").answer == 42
        assert str(hydra.version.getbase()) == "1.2"
    load("--config-dir", ".")
    assert not GlobalHydra.instance().is_initialized()
    assert before == (Path.cwd(), logging.root.handlers, logging.root.level)

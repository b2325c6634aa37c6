"""Study files, as people write them and as a job saves them."""

import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from runner import InputError
from runner.config.compose import load_config
from runner.config.keys import GROUPS, KEYS
from runner.config.presets import BUILT_IN, CONF
from runner.config.request import read_request
from runner.config.study import as_study, study_text

STUDY = """\
dataset:
  path: données/visits.csv
  target: résultat
  positive: yes
  drop: [007, 1e3]
cv: {name: kfold, n_splits: 5}
preprocess: none
k_grid: 1..9:2
"""


def write(text, encoding="utf-8", name="study.yaml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return name


def comparable(*arguments):
    return load_config(arguments).model_dump(exclude={"output_dir", "typed", "given", "notices"})


def test_a_study_is_the_same_as_its_overrides_with_paths_from_its_folder():
    overrides = "dataset.target=résultat dataset.positive=yes dataset.drop=007,1e3 cv=kfold"
    overrides += " cv.n_splits=5 preprocess=none k_grid=1,3,5,7,9"
    expected = comparable("dataset.path=far/données/visits.csv", *overrides.split())
    assert comparable(write(STUDY, name="far/study.yaml")) == expected
    assert expected["dataset"]["positive"] == "yes"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (STUDY, "utf-8-sig"),
        (STUDY, "utf-16"),
        (STUDY, "cp1252"),
        (STUDY.replace("\n", "\r\n"), "utf-8"),
        (STUDY.replace("  ", "\t"), "utf-8"),
        (STUDY.replace("  ", "\xa0\xa0"), "utf-8"),
        (STUDY.replace("yes", "\u201cyes\u201d"), "utf-8"),
        (STUDY.replace("kfold", "KFold").replace("k_grid", "K_Grid"), "utf-8"),
        (STUDY.replace("{name: kfold, n_splits: 5}", "kfold\ncv.n_splits: '5'"), "utf-8"),
        (STUDY.replace("cv: {name: kfold,", "defaults:\n- override /cv: kfold\ncv: {"), "utf-8"),
    ],
)
def test_ways_of_saving_and_typing(text, encoding):
    assert comparable(write(text, encoding, "other.yaml")) == comparable(write(STUDY))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("split: 60:20:20", "Use split=60-20-20"),
        ("k_grid: 1:30:2", "Write 1..30:2"),
        ("seed: 1\nseed: 2", "line 2: seed stands twice"),
        ("dataset:\n  positive: >50K", "line 2"),
        ("cv: {folds: 3}", "no key 'cv.folds'"),
        ("cv: [kfold, loo]", "hydra.sweeper.params"),
        ("cv=kfold", "not a study file"),
        ("", "is empty"),
        ("model: svm\nk_grid: 5", "does not apply"),
    ],
)
def test_bad_studies(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_config([write(text)])


def test_the_command_line_wins_and_sets_aside_what_no_longer_applies():
    study = write(STUDY + "model: {name: knn, grid: {weights: [uniform, distance]}}")
    config = load_config(["model=svm", study, "cv=loo"])
    assert (config.model.grid, config.k_grid, config.cv.name) == ({}, None, "loo")
    aside = {notice.message.partition("=")[0] for notice in config.notices}
    assert aside == {"k_grid", "cv.n_splits", "model.grid.weights"}


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "split=auto cv=lpo cv.p=3 k_grid=9,1,4 tracking=none",
        "split=60-20-20 split.validation=null k_grid=2..40:3",
        "dataset.path=a.csv dataset.test_path=b.csv dataset.sep=, dataset.target='1' cv.gap=2h",
        "model=tree model.estimator.max_depth=null model.grid.class_weight=[null,{0:1,1:5}]",
        "model.estimator._target_=sklearn.svm.SVC model.grid.C=[1e-9,inf] model.grid.kernel='1e3'",
        "experiment=textbook_kfold",
    ],
)
def test_a_saved_study_repeats_the_job(arguments):
    saved = write(study_text(as_study(load_config(arguments.split()))), name="job/config.yaml")
    assert comparable(saved) == comparable(*arguments.split())


@settings(
    max_examples=150, derandomize=True, suppress_health_check=list(HealthCheck), deadline=None
)
@given(
    st.text("ab01.e:,[]{}'\"#~$ \t\xa0\\é\u201c", min_size=1)
    | st.sampled_from(["NULL", "null", "no"])
)
def test_any_label_or_column_name_survives_saving(text):
    default = load_config([])
    dataset = default.dataset.model_copy(update={"positive": text, "target": text, "drop": (text,)})
    saved = study_text(as_study(default.model_copy(update={"dataset": dataset})))
    assert load_config([write(saved)]).dataset == dataset


def test_a_study_declares_a_sweep_and_the_command_line_narrows_it():
    study = write(
        "hydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n"
        "      cv: kfold,loo\n      preprocess: [none, standard]\n      seed: range(2)\n"
    )
    axes = {"cv": ["kfold", "loo"], "preprocess": ["none", "standard"], "seed": [0, 1]}
    assert read_request([study]).axes == axes
    assert read_request([study, "cv=loo", "preprocess=none", "seed=3,4"]).axes == {"seed": [3, 4]}
    assert load_config([study, "cv=loo", "preprocess=none", "seed=3"]).seed == 3


@pytest.mark.parametrize("name", BUILT_IN.options("experiment"))
def test_a_named_study_also_works_as_a_file(name):
    fixed = ["cv=loo"] if name == "strategies" else []
    file = str(CONF / "experiment" / f"{name}.yaml")
    assert comparable(file, *fixed) == comparable(f"experiment={name}", *fixed)


def test_the_manual_lists_every_key_and_option():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    options = [option for group in GROUPS for option in BUILT_IN.options(group)]
    wanted = [key for key in KEYS if not key.endswith(".name")] + options
    assert [word for word in wanted if not re.search(rf"`{re.escape(word)}[`.]", manual)] == []

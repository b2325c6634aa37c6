"""Several models in one job share the folds and one choice."""

import sys
from pathlib import Path

import numpy as np
import pytest

import runner
from runner import InputError
from runner.config.compose import load_config
from runner.prepare.job import prepare
from tests.statistics.support import blobs, line
from tests.support import means, notice_codes, quick

STUDY = """
cv: {n_splits: 3}
model:
  - tree
  - {name: knn, preprocess: none, grid: {n_neighbors: [3]}}
  - name: two kernels
    estimator: {_target_: sklearn.svm.SVC}
    grid:
      - {kernel: [linear], C: [1]}
      - {kernel: [poly], degree: [2, 3]}
"""


def grid(*arguments, data=None):
    return prepare(load_config(arguments), data).grid


def test_a_job_of_three_models_has_the_scores_of_three_jobs():
    job, names = ["dataset=wine", "cv.n_splits=3", "scoring=f1,roc_auc"], ["knn", "linear", "tree"]
    together = quick(*job, f"model={','.join(names)}")
    apart = [quick(*job, f"model={name}") for name in names]
    for metric in ("f1", "roc_auc"):
        assert means(together, metric) == pytest.approx(
            [m for r in apart for m in means(r, metric)]
        )
    winner = max(apart, key=lambda result: max(means(result, "f1")))
    assert together.summary["best"]["params"] == winner.summary["best"]["params"]
    assert together.summary["test"] == winner.summary["test"]
    assert {entry["model"] for entry in together.summary["candidates"]} == set(names)


def test_on_noise_the_choice_among_models_is_corrected_to_chance():
    job = ["model=knn,naive_bayes,tree", "k_grid=1..15:2", "model.grid.max_depth=2", "nested=3"]
    found = []
    for seed in range(20):
        data = blobs(60, 2, apart=0, seed=seed)
        summary = quick(*job, "cv.n_splits=3", "split.test=0", "n_jobs=1", data=data).summary
        best, nested = summary["best"]["scores"]["accuracy"], summary["nested"]["accuracy"]
        found.append([best["mean"], summary["corrected"]["accuracy"]["value"], nested["mean"]])
    best, corrected, nested = np.mean(found, axis=0)
    assert best > 0.56
    assert (corrected, nested) == pytest.approx((0.5, 0.5), abs=0.04)


def test_shared_keys_go_to_the_models_that_have_them():
    found = grid("model=knn,linear,svm", "k_grid=1,3", "model.grid.C=7", "model.estimator.tol=0.5")
    assert found.params == ({"n_neighbors": 1}, {"n_neighbors": 3}, {"C": 7}, {"C": 7})
    assert [learner.estimator.tol for learner in found.learners[1:]] == [0.5, 0.5]


def test_a_study_lists_models_with_their_own_settings_and_repeats():
    Path("study.yaml").write_text(STUDY)
    result = runner.run("study.yaml", "tracking=none", "report=false", "output_dir=job")
    assert [(each["model"], each["params"]) for each in result.summary["candidates"]][-4:] == [
        ("knn", {"n_neighbors": 3}),
        ("two kernels", {"kernel": "linear", "C": 1}),
        ("two kernels", {"kernel": "poly", "degree": 2}),
        ("two kernels", {"kernel": "poly", "degree": 3}),
    ]
    assert means(result)[-4] == means(quick("k_grid=3", "preprocess=none", "cv.n_splits=3"))[0]
    assert means(quick("job/config.yaml")) == means(result)


def test_all_takes_the_models_that_suit_and_names_the_others(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    job = prepare(load_config(["model=all"]), line(20_001))
    assert job.grid.names == (
        *("knn", "linear", "tree"),
        *("random_forest", "gradient_boosting", "lightgbm"),
    )
    left_out = [n.message.split()[0] for n in job.notices if n.code == "model_left_out"]
    assert left_out == ["naive_bayes", "svm", "xgboost"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            "model=knn,tree model.grid.max_dept=2",
            "None of the models has .* Did you mean max_depth",
        ),
        ("model=knn,ridge", "ridge does not do classification"),
        ("model=logistic dataset=diabetes", "logistic does not do regression"),
        ("model=knn,tre", "Did you mean tree"),
        ("model=svm,tree k_grid=3", "it is for model=knn"),
        ("model=svm,tree model.estimator._target_=sklearn.svm.SVC", "an entry of that list"),
        ("model=[svm,{name:tree,depth:3}]", "no key 'depth'"),
        ("model=[svm,{name:tree,preprocess:scale}]", "preprocess: Input should be"),
        ("model=knn,xgboost", r'xgboost is not installed.*pip install ".\[xgboost\]"'),
    ],
)
def test_refusals(arguments, words, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(InputError, match=words):
        grid(*arguments.split())


def test_the_closed_form_serves_any_spelling_of_a_metric_and_only_knn():
    job = ["cv=lpo", "preprocess=none", "scoring=neg_mean_squared_error", "cv.max_splits=5"]
    assert quick(*job, data=line(30)).summary["splits"]["leave_p"] == 2
    assert "sampled_splits" in notice_codes(quick(*job, "model=knn,linear", data=line(30)))


def test_a_model_file_needs_no_name_and_may_use_a_module_in_the_working_folder(monkeypatch):
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path not in ("", ".")])
    Path("my_models.py").write_text("import sklearn.svm\nclass Mine(sklearn.svm.SVC): pass\n")
    Path("mine/model").mkdir(parents=True)
    recipe = "recipes:\n  classification:\n    estimator: {_target_: my_models.Mine}\n"
    Path("mine/model/own.yaml").write_text(recipe)
    assert grid("--config-dir", "mine", "model=own").names == ("own",)
    assert grid("--config-dir", "mine", "model=own,tree").names == ("own", "tree")


def test_a_resampling_pipeline_of_imbalanced_learn():
    Path("study.yaml").write_text(
        "model:\n  estimator:\n    _target_: imblearn.pipeline.make_pipeline\n    _args_:\n"
        "      - {_target_: imblearn.over_sampling.SMOTE}\n"
        "      - {_target_: sklearn.neighbors.KNeighborsClassifier}\n"
    )
    result = quick("study.yaml", "cv.n_splits=3")
    assert result.summary["engine"] == "one fit per candidate and fold"
    assert result.model[-1][-1].n_samples_fit_ > result.summary["rows"]["train"]

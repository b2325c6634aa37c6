"""Groups and time bind the splits that a model makes by itself."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GroupKFold, KFold
from sklearn.svm import SVC

from runner import InputError
from tests.support import means, notice_codes, quick

JOB = ("dataset.target=y", "cv.n_splits=3", "n_jobs=1")


def subjects(count=80, each=5):
    """Near copies of one row for each subject, whose label is a coin's toss."""
    random = np.random.default_rng(0)
    subject = np.repeat(np.arange(count), each)
    x = random.normal(size=(count, 6))[subject] + random.normal(0, 0.05, (len(subject), 6))
    return (
        pd.DataFrame(x).add_prefix("x").assign(g=subject, y=random.integers(2, size=count)[subject])
    )


class Splitting(ClassifierMixin, BaseEstimator):
    """Keeps the first column's values on both sides of each of its own splits."""

    def __init__(self, cv=None):
        self.cv = cv

    def fit(self, X, y):
        self.classes_, first = np.unique(y), np.asarray(X)[:, 0]
        self.sides_ = [(first[train], first[held]) for train, held in self.cv.split(X, y)]
        return self

    def predict(self, X):
        return self.classes_[:1].repeat(len(X))


@pytest.mark.parametrize("binds", ["dataset.group=g", "dataset.time=g"])
def test_calibration_does_not_learn_to_trust_memory(binds):
    job = [*JOB, binds, "model=svm", "model.estimator.C=1", "scoring=log_loss"]
    result = quick(*job, data=subjects())
    assert max(means(result, "log_loss")[0], result.summary["test"]["log_loss"]["value"]) < 0.9


@pytest.mark.parametrize("cv", [None, 3, KFold(3, shuffle=True), GroupKFold(3)], ids=str)
def test_any_inner_cv_keeps_groups_whole(cv):
    frame = subjects().assign(x0=lambda frame: frame.g + 0.5)
    sides = quick(*JOB, "dataset.group=g", data=frame, model=Splitting(cv)).model[-1].sides_
    assert len(sides) == (5 if cv is None else 3)
    assert not any(np.isin(train, held_out).any() for train, held_out in sides)


def test_an_inner_cv_goes_forward_in_time():
    frame = subjects().assign(x0=lambda frame: frame.g + 0.5).sample(frac=1, random_state=0)
    sides = quick(*JOB, "dataset.time=g", data=frame, model=Splitting(3)).model[-1].sides_
    assert len(sides) == 3
    assert all(train.max() < held_out.min() for train, held_out in sides)


def test_an_inner_group_splitter_gets_the_groups_or_is_refused():
    model = CalibratedClassifierCV(SVC(), cv=GroupKFold(3))
    result = quick(*JOB, "dataset.group=g", "scoring=brier", data=subjects(), model=model)
    assert means(result, "brier")[0] < 0.3
    with pytest.raises(InputError, match=r"GroupKFold in Calib.* needs groups. Set dataset.group"):
        quick(*JOB, data=subjects(), model=model)


def test_early_stopping_is_on_other_groups():
    model = HistGradientBoostingClassifier(early_stopping=True, min_samples_leaf=2, max_iter=40)
    job = ["dataset.target=y", "cv=holdout"]
    bound = quick(*job, "dataset.group=g", data=subjects(), model=model)
    loose = quick(*job, "dataset.drop=g", data=subjects(), model=model)
    assert bound.model[-1].n_iter_ < 20 < loose.model[-1].n_iter_


def test_early_stopping_that_cannot_be_bound_is_off_and_says_so():
    result = quick(
        *JOB, "dataset.group=g", data=subjects(), model=SGDClassifier(early_stopping=True)
    )
    assert result.model[-1].early_stopping is False
    assert "fit_warning" in notice_codes(result)


def test_target_encoding_does_not_learn_a_group_from_its_own_rows():
    frame = subjects(count=200).assign(address=lambda frame: "a" + frame.g.astype(str))
    job = [*JOB, "dataset.group=g", "dataset.features=address,x0", "model=tree"]
    tree = quick(*job, "model.estimator.max_depth=1", data=frame).model[-1]
    assert tree.tree_.impurity[1:].max() > 0.4  # the address would leave both leaves pure

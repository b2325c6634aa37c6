"""`GridSearchCV` and `RandomizedSearchCV`: scikit-learn's, with its fits replaced by an engine."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv

from runner.learners.estimators import Params, leaf
from runner.portable import is_pickling_by_value
from runner.search.scores import fold_scores
from runner.search.setup import Search, set_up

SCIKIT_LEARN = "scikit-learn"
_TOLERANCE = 1e-6  # between an engine's score and that of a real fit


class _OnEngines:
    """What the two classes add to scikit-learn's."""

    cv: Any
    estimator: Any

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search, as scikit-learn's does. `engine_` then names what ran it."""
        cv = self.cv
        try:
            self.cv = list(cv) if isinstance(cv, Iterator) else cv  # it may be needed twice
            if not self._fit_on_engine(X, y, params):
                super().fit(X, y, **params)  # type: ignore[misc]
                self.engine_ = SCIKIT_LEARN
        finally:
            self.cv = cv
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        """In a job's saved model, which loads without this package, it is scikit-learn's."""
        if not is_pickling_by_value():
            return super().__reduce_ex__(protocol)
        theirs = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("sklearn."))
        twin: Any = object.__new__(theirs)
        vars(twin).update(vars(self))
        return object.__new__, (theirs,), twin.__getstate__()

    def _fit_on_engine(self: Any, X: Any, y: Any, params: dict[str, Any]) -> bool:
        """Whatever goes wrong here is left to scikit-learn, to handle or to report in its way."""
        if params.keys() - {"groups"} or getattr(self, "_skl_callbacks", None):
            return False
        # Copies, so that scikit-learn would still draw the same candidates and splits.
        cv, random_state = deepcopy((self.cv, getattr(self, "random_state", None)))
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                self._validate_params()
                candidates = self._candidates(random_state)
                splitter = check_cv(cv, y, classifier=is_classifier(self.estimator))
                search = set_up(self, candidates, X, y, splitter.split(X, y, params.get("groups")))
            if search is None:
                return False
            shared = {key: getattr(self, key) for key in ("scoring", "refit", "return_train_score")}
            # With the seeds that the engine uses where the estimator has none.
            used = search.learner.bare(0).get_params()
            seeds = {key: used[key] for key in used if leaf(key) == "random_state"}
            first = {key: [value] for key, value in (candidates[0] | seeds).items()}
            finish = _Finish(
                self.estimator, first, cv=[search.division(0)], error_score="raise", **shared
            )
            finish.search = search
            finish.fit(X, y)
        except Exception:
            return False
        for each in caught:  # held back, since scikit-learn's code would have repeated them
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        vars(self).update({name: to for name, to in vars(finish).items() if name.endswith("_")})
        self.n_splits_, self.engine_ = len(search.plan.splits), search.engine
        _advance(getattr(self, "random_state", None), random_state)
        _advance(getattr(self.cv, "random_state", None), getattr(cv, "random_state", None))
        if self.verbose:
            folds = f"{self.n_splits_} folds for each of {len(candidates)} candidates"
            print(f"Scored {folds} on the {self.engine_} engine")
        return True


def _advance(random_state: Any, used_copy: Any) -> None:
    if isinstance(random_state, np.random.RandomState):
        random_state.set_state(used_copy.get_state())


class _Finish(model_selection.GridSearchCV):
    """Lets scikit-learn's own code make `cv_results_`, choose and refit, from an engine's scores.

    It really fits the first candidate on the first split, and holds the engine to that score.
    """

    search: Search

    def _format_results(self, _: Any, __: int, out: list[Params], ___: Any = None) -> Any:
        fits = fold_scores(self.search)
        for key in fits[0].keys() & {"test_scores", "train_scores"}:
            if not _agree(fits[0][key], out[0][key]):
                raise ArithmeticError("the engine's score is not the estimator's")
        return super()._format_results(self.search.candidates, len(self.search.plan.splits), fits)


def _agree(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict):
        return all(_agree(ours[name], theirs[name]) for name in theirs)
    return bool(np.isclose(ours, theirs, rtol=_TOLERANCE, atol=1e-12))


_DOCSTRING = """In place of `sklearn.model_selection.{0}`: the same arguments and attributes.

    Where an engine gives the estimator's own predictions, candidates and folds share their work.
    Everything else runs scikit-learn's code. Nothing is written, and no MLflow run is started.

    Attributes
    ----------
    engine_ : str
        The engine that ran the search, such as "knn", or "scikit-learn".
    """


class GridSearchCV(_OnEngines, model_selection.GridSearchCV):
    __doc__ = _DOCSTRING.format("GridSearchCV")

    def _candidates(self, random_state: Any) -> list[Params]:
        return list(ParameterGrid(self.param_grid))


class RandomizedSearchCV(_OnEngines, model_selection.RandomizedSearchCV):
    __doc__ = _DOCSTRING.format("RandomizedSearchCV")

    def _candidates(self, random_state: Any) -> list[Params]:
        sampler = ParameterSampler(self.param_distributions, self.n_iter, random_state=random_state)
        return list(sampler)

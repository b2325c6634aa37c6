"""Which diagnostics a job asks for, and what they find."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from runner.core import Findings
from runner.design import Design
from runner.diagnostics.importance import Importances, check_importance, importance
from runner.diagnostics.learning_curve import LearningCurve, check_curve, learning_curve
from runner.diagnostics.permutation import PermutationTest, check_permutations, permutation_test
from runner.learners.errors import FitError
from runner.messages import InputError, Message, Notice
from runner.parallel.workers import Workers


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Each is None if it was not asked for, or if it failed, which `notices` then says."""

    learning_curve: LearningCurve | None = None
    permutation: PermutationTest | None = None
    importance: Importances | None = None
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Diagnostics:
    """None of them changes the winner or any of its scores."""

    learning_curve: bool = False
    permutations: int = 0
    importance: bool = False

    def check(self, design: Design) -> None:
        """Refuse, before any fit, what has no meaning for these rows or would take too long."""
        if self.learning_curve:
            check_curve(design)
        if self.permutations:
            check_permutations(design)
        if self.importance:
            check_importance(design)

    def run(self, design: Design, findings: Findings, workers: Workers) -> Diagnosis:
        notices: list[Notice] = []

        def attempt(key: str, work: Callable[[Workers], Any]) -> Any:
            """A fit that fails on fewer rows or other labels must not cost the job its scores."""
            if not getattr(self, key):
                return None
            try:
                with workers.scope(key):
                    return work(workers)
            except (FitError, InputError) as error:
                notices.append(Notice("diagnostic_failed", Message(f"{key} is left out. ", error)))
                return None

        curve = attempt("learning_curve", partial(learning_curve, design, findings))
        test = attempt("permutations", partial(permutation_test, design, self.permutations))
        columns = attempt("importance", partial(importance, design, findings))
        return Diagnosis(curve, test, columns, (*(curve.notices if curve else ()), *notices))

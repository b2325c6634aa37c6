"""A finished job as users meet it in Python: its record, with the views of it."""

from dataclasses import fields
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from runner.output.results.record import JobRecord
from runner.output.store import folder
from runner.output.terminal.job import format_conclusion, format_result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(JobRecord):
    """A finished job. Its tables and its model are built or read when they are first used.

    Attributes
    ----------
    directory : Path or None
        The job's folder; None under ``output_dir=null``.
    """

    @classmethod
    def of(cls, record: JobRecord) -> Self:
        return cls(*(getattr(record, field.name) for field in fields(record)))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of ``result.json``."""
        return self.info.model_dump()

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The report's plots, by name."""
        from runner.output.report.plots import figures

        return figures(self)

    def _repr_html_(self) -> str:
        from runner.output.report.page import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        return f"{format_result(self)}\n\n{format_conclusion(self)}"


def load(directory: str | PathLike[str]) -> Result:
    """Read a finished job from its folder.

    The model is a pickle, so use ``Result.model`` only on folders that you trust.

    Raises
    ------
    InputError
        If the folder holds no finished job, or one from a later release.
    """
    return Result.of(folder.load(directory))

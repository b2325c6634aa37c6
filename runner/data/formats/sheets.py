"""Excel and OpenDocument workbooks, whose cells are read as the text that a CSV file would hold."""

from pathlib import Path
from typing import Any

from runner.data.columns.cells import cell_text
from runner.data.formats.body import cell_columns, table_below
from runner.data.formats.header import find_header
from runner.data.options import DatasetOptions
from runner.data.table import Table, find_name, listing
from runner.messages import InputError


def read_sheet(path: Path, options: DatasetOptions) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = _sheet_names(path, book, options.sheet)
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            rows = [list(map(cell_text, row)) for row in sheet.to_python()]
    except CalamineError as error:
        raise ValueError(error) from None
    header = find_header(path.name, rows, options)
    return table_below(path.name, header, cell_columns(rows[header.start :], header.width), ".")


def _sheet_names(path: Path, book: Any, wanted: str | int | None) -> list[str]:
    """The sheet that was asked for, or all that are in view."""
    from python_calamine import SheetVisibleEnum

    names, visible = book.sheet_names, SheetVisibleEnum.Visible
    if wanted is None:
        return [one.name for one in book.sheets_metadata if one.visible == visible] or names
    if match := find_name(str(wanted), names):
        return [match]
    if isinstance(wanted, int) and -len(names) <= wanted < len(names):
        return [names[wanted]]
    raise InputError(
        f"dataset.sheet: {path.name} has no sheet {wanted!r}. It has {listing(names)}."
    )

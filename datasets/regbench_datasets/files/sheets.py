"""Spreadsheets."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from regbench_datasets.errors import DataError, listed
from regbench_datasets.files.layout import Row, find_layout
from regbench_datasets.files.spelling import EITHER_WAY
from regbench_datasets.files.table import Batch, Table
from regbench_datasets.selection import Names, Selection

_HEAD_ROWS = 400


def open_sheet(path: Path, selection: Selection) -> Table:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet = _chosen(book, selection.sheet)
            values = sheet.to_python()
    except CalamineError as error:
        raise DataError(f"it cannot be read as a spreadsheet: {error}") from None
    top, mark = sheet.start[0] + 1 if sheet.start else 1, selection.decimal or "."
    rows = [Row(at, [_text(cell, mark) for cell in row]) for at, row in enumerate(values, top)]
    layout = find_layout(rows[:_HEAD_ROWS], selection, "row")
    body = [row for row in rows[layout.first_line - top :] if any(map(str.strip, row.cells))]
    width = len(layout.header.names)
    if stray := next((row for row in body if any(map(str.strip, row.cells[width:]))), None):
        raise DataError(f"row {stray.line} has a cell to the right of the table; clear it")

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        columns = [pa.array([row.cells[at] for row in body], pa.string()) for at in wanted]
        yield Batch(columns, np.array([row.line for row in body]), len(body))

    return Table(header=layout.header, batches=batches, size=len(body), notes=layout.notes)


def _chosen(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        return book.get_sheet_by_index(Names(book.sheet_names, "sheet").index(wanted))
    filled = [sheet for sheet in map(book.get_sheet_by_name, book.sheet_names) if sheet.start]
    if len(filled) > 1:
        names = listed([sheet.name for sheet in filled])
        raise DataError(f"it has several sheets; choose one with --sheet: {names}")
    return filled[0] if filled else book.get_sheet_by_index(0)


def _text(cell: object, mark: str) -> str:
    """A cell as text, so that one set of rules serves every format. Floats survive exactly."""
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0").replace(".", mark)
    return text + "0" if re.match(EITHER_WAY[mark], text) else text  # never to pass for thousands

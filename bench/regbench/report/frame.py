"""A run as a DataFrame."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from regbench.report.rows import FIELDS, SummaryRow, rows_of
from regbench.runs.folder import read_run

if TYPE_CHECKING:
    import pandas as pd

# A column that is empty in one run would otherwise have another type than in the next.
_DTYPES = {float | None: "float64", int | None: "Int64", bool | None: "boolean"}


def load_run(path: str | PathLike[str]) -> "pd.DataFrame":
    """The run folder's cells, one to a row, with the columns of summary.csv."""
    import pandas as pd

    frame = pd.DataFrame(map(vars, rows_of([read_run(Path(path))])), columns=FIELDS)
    kinds = SummaryRow.__annotations__.items()
    return frame.astype({name: _DTYPES[kind] for name, kind in kinds if kind in _DTYPES})

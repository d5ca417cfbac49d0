"""A DataFrame of features as numbers, by the rules for files."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regbench_datasets import limits
from regbench_datasets.dataset import Array
from regbench_datasets.errors import DataError
from regbench_datasets.selection import Choice, Feature, Header, Selection


@dataclass(frozen=True)
class EncodedFrame:
    X: Array
    features: tuple[str, ...]
    sources: tuple[int, ...]  # for each feature, the position of its column in the frame
    notes: tuple[str, ...]


def encode_frame(frame: Any) -> EncodedFrame:
    """Every column of a pandas DataFrame is a feature. The `category` dtype stands for --text."""
    from regbench_datasets.files.dummies import gather
    from regbench_datasets.files.scan import Scan
    from regbench_datasets.files.table import ColumnError, in_memory

    if frame.empty:
        raise DataError(f"the DataFrame is empty: its shape is {frame.shape}")
    header = Header(tuple(map(str, frame.columns)))
    series = [column for _, column in frame.items()]
    text = frozenset(at for at, column in enumerate(series) if column.dtype == "category")
    choice = Choice(tuple(map(Feature, range(len(series)))), (), text, named=True)
    try:
        scan = Scan(in_memory(header, list(map(_cells, series))), choice, Selection())
        values = np.concatenate(list(scan))
        outputs = scan.outputs()
    except ColumnError as error:
        raise DataError(
            f"{error.problem}; mend it, leave it out or, if the column holds categories, give it "
            "the dtype 'category'"
        ) from None
    limits.check_memory(len(values), len(outputs.features))
    return EncodedFrame(
        gather(values, outputs.features),
        tuple(feature.name for feature in outputs.features),
        tuple(feature.slot for feature in outputs.features),
        outputs.notes,
    )


def _cells(series: Any) -> Any:
    import pyarrow as pa

    try:
        cells = (
            pa.array(series, from_pandas=False) if series.dtype.kind == "f" else pa.array(series)
        )
    except (pa.ArrowException, TypeError, OverflowError):  # objects of several types
        cells = pa.array([str(cell) for cell in series], mask=series.isna().to_numpy())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells

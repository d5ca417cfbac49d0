"""Parquet and npz, whose columns come with types."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from regbench_datasets import limits
from regbench_datasets.errors import DataError, listed, quoted
from regbench_datasets.files.table import Batch, Table, batch_rows, in_memory
from regbench_datasets.selection import Header

_BUFFER_BYTES = 2**18  # for each column; with no buffer, a whole row group is read at once


def open_parquet(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file)
            names, size = parquet.schema_arrow.names, parquet.metadata.num_rows
    except pa.ArrowException as error:
        raise DataError(f"it cannot be read as Parquet: {error}") from None

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        # Columns are asked for by name, so a repeated name means reading them all.
        asked = [names[at] for at in wanted] if len(set(names)) == len(names) else None
        done = 0
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            for batch in parquet.iter_batches(
                batch_rows(len(asked or names)), columns=asked, use_threads=False
            ):
                rows = done + 1 + np.arange(batch.num_rows)
                done += batch.num_rows
                yield Batch([batch.column(key) for key in asked or wanted], rows, done)

    return Table(header=Header(tuple(map(str.strip, names))), batches=batches, size=size)


def open_npz(path: Path) -> Table:
    """Arrays X and y, or else each array as a column or several."""
    try:
        with ZipFile(path) as archive:
            members = {item.filename.removesuffix(".npy"): item for item in archive.infolist()}
            pair = sorted((key for key in members if key.lower() in ("x", "y")), key=str.lower)
            paired = [key.lower() for key in pair] == ["x", "y"]
            keys = pair if paired and ("X" in pair or len(members) == 2) else list(members)
            limits.check_bytes(sum(members[key].file_size for key in keys), "its arrays")
            arrays = {key: _array(archive, members[key].filename) for key in keys}
    except BadZipFile as error:
        raise DataError(f"it cannot be read as npz: {error}") from None
    if len({len(array) for array in arrays.values()}) != 1:
        shapes = listed([f"{key} {array.shape}" for key, array in arrays.items()])
        raise DataError(f"it needs arrays of one length, such as X and y, and has {shapes or 0}")

    names, columns = [], []
    for key, array in arrays.items():
        single = array.ndim == 1 or (array.shape[1] == 1 and key != "X")
        names += [key] if single else [f"{key.lower()}{at}" for at in range(array.shape[1])]
        columns += [array] if array.ndim == 1 else list(array.T)
    limits.check_width(len(names) - 1, 1)
    header = Header(tuple(names))
    if keys == pair and paired:
        split = 1 if arrays[pair[0]].ndim == 1 else arrays[pair[0]].shape[1]
        header = Header(header.names, tuple(range(split, len(names))), tuple(range(split)))
    unused = [key for key in members if key not in keys]
    notes = (f"Read X and y, and not {listed(unused)}.",) if unused else ()
    return replace(in_memory(header, columns), notes=notes)


def _array(archive: ZipFile, member: str) -> Any:
    try:
        with archive.open(member) as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise DataError(
            f"{quoted(member)} is not a plain array ({error}); save numbers or strings"
        ) from None
    if array.ndim not in (1, 2) or not array.size:
        raise DataError(f"{quoted(member)} has shape {array.shape}, not rows or rows × columns")
    return array.astype(array.dtype.newbyteorder("="), copy=False)

"""Reading a run folder."""

from pathlib import Path
from typing import TypeVar

import msgspec

from regbench.runs.records import FORMAT_VERSION, Cell, Reference, Run, RunInfo
from regbench_backends.errors import UsageError

INFO, CELLS, REFERENCES = "run.json", "cells.jsonl", "references.jsonl"
Record = TypeVar("Record")


class _Versioned(msgspec.Struct):
    format_version: int


def read_run(folder: Path) -> Run:
    if not (folder / INFO).is_file():
        raise UsageError(f"{folder} is not a run folder: it has no {INFO}")
    text = (folder / INFO).read_bytes()
    version = _decode(text, _Versioned, str(folder / INFO)).format_version
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{folder} has format version {version}, from a newer regbench; "
            f"this one reads up to version {FORMAT_VERSION}, so upgrade it"
        )
    info = _decode(text, RunInfo, str(folder / INFO))
    references = {record.key: record for record in _lines(folder / REFERENCES, Reference)}
    cells = _lines(folder / CELLS, Cell)
    if any(cell.verdict and cell.reference not in references for cell in cells):
        raise UsageError(f"{folder / REFERENCES} is missing or incomplete")
    return Run(folder.resolve().name, info, cells, references)


def _lines(path: Path, kind: type[Record]) -> tuple[Record, ...]:
    # A record counts once its newline is written: what follows the last was cut short.
    *lines, _ = (path.read_bytes() if path.exists() else b"").split(b"\n")
    return tuple(_decode(line, kind, f"line {n} of {path}") for n, line in enumerate(lines, 1))


def _decode(text: bytes, kind: type[Record], where: str) -> Record:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise UsageError(f"{where} is damaged, or not regbench's: {error}") from None

"""Writing a run folder: one writer at a time, each record durable, earlier results kept."""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import msgspec

from regbench.runs.folder import CELLS, INFO, REFERENCES, read_run
from regbench.runs.outputs import own_files, require_free, write_outputs, write_whole
from regbench.runs.records import Cell, Reference, RunInfo, Status
from regbench_backends.errors import UsageError


class RunWriter:
    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / ".regbench-scratch"
        self.earlier = read_run(folder) if (folder / INFO).exists() else None
        self.references: dict[str, Reference] = {}
        self.archive: Path | None = None
        if self.earlier is None:
            require_free(folder, [CELLS, REFERENCES])

    def begin(self, info: RunInfo, fingerprints: Collection[str]) -> list[Cell]:
        """Start the run, and return the finished cells that it can reuse."""
        cells = self.earlier.cells if self.earlier else ()
        finished = [cell for cell in cells if cell.status == Status.OK]
        kept = [cell for cell in finished if cell.fingerprint in fingerprints]
        superseded = len(kept) < len(finished) or any(
            cell.fingerprint not in fingerprints for cell in cells if cell.status != Status.SKIPPED
        )
        if superseded:
            self._archive()
        if self.earlier:
            self.references = {c.reference: self.earlier.references[c.reference] for c in kept}
            write_outputs(self.folder, {})
            # First, so that the new run.json never stands over an earlier set-up's cells.
            self._rewrite(CELLS, kept)
        write_whole(self.folder / INFO, msgspec.json.format(msgspec.json.encode(info)) + b"\n")
        self._rewrite(REFERENCES, list(self.references.values()))
        return kept

    def add_reference(self, reference: Reference) -> None:
        if reference.key not in self.references:
            self._append(REFERENCES, reference)
            self.references[reference.key] = reference

    def add_cell(self, cell: Cell) -> None:
        self._append(CELLS, cell)

    def finish(self, cells: Sequence[Cell]) -> None:
        """Put the records in the suite's order."""
        self._rewrite(CELLS, cells)

    def _append(self, name: str, record: object) -> None:
        with (self.folder / name).open("ab") as file:
            file.write(msgspec.json.encode(record) + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def _rewrite(self, name: str, records: Sequence[object]) -> None:
        write_whole(self.folder / name, msgspec.json.Encoder().encode_lines(records))

    def _archive(self) -> None:
        """Copy the earlier run, whole, to the next free `earlier/N`."""
        places = (self.folder / "earlier" / str(number) for number in count(1))
        place = self.archive = next(place for place in places if not place.exists())
        for name in [*own_files(self.folder), CELLS, REFERENCES, INFO]:
            write_whole(place / name, (self.folder / name).read_bytes())


@contextmanager
def writing(folder: Path) -> Iterator[RunWriter]:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; --out takes a folder")
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)  # the system releases it however the process ends
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another run is writing to {folder}; choose another --out") from None
        writer = RunWriter(folder)
        shutil.rmtree(writer.scratch, ignore_errors=True)
        try:
            yield writer
        finally:
            shutil.rmtree(writer.scratch, ignore_errors=True)
            if not existed and not any(folder.iterdir()):
                folder.rmdir()
    finally:
        os.close(lock)

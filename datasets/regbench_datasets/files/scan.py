"""The one pass over a table that checks every cell in use and turns it into a number."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regbench_datasets import limits
from regbench_datasets.dataset import Array
from regbench_datasets.errors import DataError, counted, quoted
from regbench_datasets.files import suspects
from regbench_datasets.files.columns import Column, Kind
from regbench_datasets.files.dummies import Output, all_but_first, one_dummy
from regbench_datasets.files.numbers import Numbers
from regbench_datasets.files.table import Batch, ColumnError, Table
from regbench_datasets.selection import Choice, Selection


@dataclass(frozen=True)
class Outputs:
    features: list[Output]
    targets: list[Output]
    notes: tuple[str, ...]


class Scan:
    """Iterate once for the values, a slot for each column in use; then ask for `outputs`."""

    def __init__(self, table: Table, choice: Choice, selection: Selection) -> None:
        limits.check_width(len(choice.features), len(choice.targets))
        self._table, self._choice, self._drop_rows = table, choice, selection.drop_rows
        self.used = list(dict.fromkeys([*(f.column for f in choice.features), *choice.targets]))
        numeric = [column for column in self.used if column not in choice.text]
        self._numbers = Numbers(table, numeric, selection.decimal)
        self._columns = [
            Column(table.header.names[at], self._numbers, at in choice.targets, at in choice.text)
            for at in self.used
        ]
        self.count = self.dropped = self.done = 0
        self._first_fault = self._first_place = self._last_place = ""
        self._kept_codes: list[set[float]] = [set() for _ in self.used]
        self._head = np.empty((0, len(self.used)))
        self._last = self._sums = np.zeros(len(self.used))

    def __iter__(self) -> Iterator[Array]:
        for batch in self._table.batches(self.used):
            self.done = batch.done
            if len(batch.rows) and len(values := self._read(batch)):
                yield values

    def _read(self, batch: Batch) -> Array:
        pairs = zip(self._columns, batch.columns, strict=True)
        by_column = np.array([column.read(cells) for column, cells in pairs])
        for column in self._columns:
            column.check_levels(self._place(batch.rows[0]))
        unusable = ~np.isfinite(by_column)
        rows = batch.rows
        if (dropped := unusable.any(axis=0)).any():
            self._refuse_or_drop(batch, unusable)
            self.dropped += int(dropped.sum())
            by_column, rows = by_column[:, ~dropped], rows[~dropped]
        values = np.ascontiguousarray(by_column.T)
        if len(values):
            if not self.count:
                self._head, self._first_place = values, self._place(rows[0])
            self.count += len(values)
            self._last, self._last_place = values[-1], self._place(rows[-1])
            with np.errstate(all="ignore"):
                self._sums = self._sums + by_column.sum(axis=1)
            for column, kept, codes in zip(self._columns, self._kept_codes, by_column, strict=True):
                if column.kind is Kind.TEXT:
                    kept.update(np.unique(codes).tolist())
        return values

    def _refuse_or_drop(self, batch: Batch, unusable: NDArray[np.bool_]) -> None:
        at = int(unusable.any(axis=0).argmax())
        first = self._fault(batch, int(unusable[:, at].argmax()), at)
        if not self._drop_rows:
            raise first
        ragged = f"{self._place(batch.rows[at])}, which has the wrong number of fields"
        self._first_fault = self._first_fault or (
            ragged if batch.rows[at] in batch.ragged else first.problem
        )
        for slot in np.flatnonzero(unusable.any(axis=1)).tolist():
            column, where = self._columns[slot], np.flatnonzero(unusable[slot])
            text = column.text(batch.columns[slot].take(where))
            for cell in text.unique().to_pylist():
                if not column.is_droppable(cell):
                    raise self._fault(batch, slot, where[text.index(cell).as_py()])

    def _fault(self, batch: Batch, slot: int, at: int) -> ColumnError:
        column = self._columns[slot]
        cell = column.text(batch.columns[slot][at : at + 1])[0].as_py()
        return column.fault(cell, self._place(batch.rows[at]))

    def _place(self, row: int) -> str:
        return f"{self._table.row_word} {row}"

    def outputs(self) -> Outputs:
        if not self.count:
            cause = f" left after dropping {self.dropped:,}, first for {self._first_fault}"
            raise DataError(f"it has no rows of data{cause if self.dropped else ''}")
        numeric = np.array([column.kind is Kind.NUMBER for column in self._columns])
        if self._choice.targets and numeric.any():
            totals = self._last[numeric], self._sums[numeric]
            suspects.check_totals(*totals, self.count, self._last_place)
        features, notes = self._features()
        slots = map(self.used.index, self._choice.targets)
        targets = [Output(self._columns[slot].name, slot) for slot in slots]
        limits.check_width(len(features), len(targets))
        if not features:
            raise DataError("no feature is left, since text with one level gives no dummy")
        name, uses = Counter(output.name for output in features + targets).most_common(1)[0]
        if uses > 1:
            raise ColumnError(
                f"{uses} columns are called {quoted(name)}",
                "rename them with --names, or --exclude one by its position",
            )
        return Outputs(features, targets, (*self._table.notes, *notes, *self._notes()))

    def _features(self) -> tuple[list[Output], list[str]]:
        features, notes = [], []
        slots = {column: slot for slot, column in enumerate(self.used)}
        for feature in self._choice.features:
            slot = slots[feature.column]
            column, kept = self._columns[slot], self._kept_codes[slot]
            whole = Output(column.name, slot)
            # A level found only in dropped rows would give a column of zeros.
            codes = {level: code for level, code in column.codes.items() if code in kept}
            if feature.dummy:
                features.append(one_dummy(whole, codes, feature.dummy))
            elif codes:
                if not column.forced_text:
                    suspects.check_text(column.name, list(codes), self.count, self._first_place)
                dummies, note = all_but_first(whole, codes)
                features += dummies
                notes.append(note)
            else:
                if not self._choice.named:
                    suspects.check_numbers(column.name, self._head[:, slot], self._first_place)
                features.append(whole)
        return features, notes

    def _notes(self) -> Iterator[str]:
        if self._numbers.grouped:
            cell, value = self._numbers.grouped
            yield (
                f"Other numbers show that the decimal mark is {self._numbers.mark!r}, so "
                f"{quoted(cell)} was read as {value:.0f}."
            )
        for column in self._columns:
            if column.kind is Kind.BOOLEAN:
                yield f"Column {quoted(column.name)} is true or false: read as 1 or 0."
            if column.rounded:
                yield f"Column {quoted(column.name)} has integers past 2^53: rounded to float64."
        if self.dropped:
            total = counted(self.count + self.dropped, "row")
            yield f"Dropped {self.dropped:,} of {total}, the first for {self._first_fault}."

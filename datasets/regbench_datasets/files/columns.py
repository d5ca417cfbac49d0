"""One column's cells as float64: numbers as they are, booleans as 0 and 1, text as codes."""

import unicodedata
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regbench_datasets import limits
from regbench_datasets.dataset import Array
from regbench_datasets.errors import quoted
from regbench_datasets.files import suspects
from regbench_datasets.files.numbers import Numbers, floats, matching, trimmed
from regbench_datasets.files.spelling import ANY_NUMBER, BOOLEANS, MISSING, is_number, is_word
from regbench_datasets.files.table import Cells, ColumnError, wrong_type

_EXACT_INTEGERS = 2.0**53


class Kind(Enum):
    NUMBER = auto()
    BOOLEAN = auto()
    TEXT = auto()


@dataclass
class Column:
    """The first cells with anything in them fix the kind. Later cells must agree."""

    name: str
    numbers: Numbers
    is_target: bool
    forced_text: bool  # by --text: every value but an empty one is a level
    kind: Kind | None = None
    codes: dict[str, int] = field(default_factory=dict)  # of levels, in order of appearance
    rounded: bool = False  # it has integers that float64 may not hold

    def read(self, cells: Cells) -> Array:
        """A value for each cell, which is not finite where the cell cannot be used."""
        typed = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        if (typed or pa.types.is_boolean(cells.type)) and not self.forced_text:
            self.kind = Kind.NUMBER if typed else Kind.BOOLEAN
            values = floats(cells)
        elif pa.types.is_decimal(cells.type) and not self.forced_text:
            self.kind = Kind.NUMBER
            values = floats(cells.cast(pa.string()))  # the direct cast is not correctly rounded
        else:
            values = self._read_text(self.text(cells))
        if not self.rounded and (large := np.abs(values) >= _EXACT_INTEGERS).any():
            self.rounded = not pa.types.is_floating(cells.type) and bool(
                matching(trimmed(cells.filter(large)), "^[-+]?[0-9]+$").any()
            )
        return values

    def text(self, cells: Cells) -> Cells:
        if pa.types.is_floating(cells.type) and self.forced_text:
            cells = pc.if_else(pc.is_nan(cells), None, cells)  # missing, not a level
        elif pa.types.is_duration(cells.type) or isinstance(cells.type, pa.BaseExtensionType):
            # As text, a duration or a period would be a bare count of some unit.
            raise wrong_type(self.name, cells.type)
        try:
            return trimmed(cells)
        except pa.ArrowException:
            raise wrong_type(self.name, cells.type) from None

    def _read_text(self, text: Cells) -> Array:
        could_be_numbers = self.kind in (None, Kind.NUMBER) and not self.forced_text
        if could_be_numbers and (values := self.numbers.plain(text)) is not None:
            self.kind = self.kind if np.isnan(values).all() else Kind.NUMBER
            return values
        self.kind = self.kind or self._kind(text)
        match self.kind:
            case Kind.NUMBER:
                return self.numbers.parse(text)
            case Kind.BOOLEAN:
                return floats(pc.index_in(pc.utf8_lower(text), pa.array(BOOLEANS)))
            case Kind.TEXT:
                return self._encode(text)
        return np.full(len(text), np.nan)

    def _kind(self, text: Cells) -> Kind | None:
        if self.forced_text:
            return Kind.TEXT
        lower = pc.utf8_lower(text)
        lower = lower.filter(pc.invert(pc.is_in(lower, pa.array(MISSING))))
        if not len(lower):
            return None
        if 2 * matching(lower, ANY_NUMBER).sum() >= len(lower):
            return Kind.NUMBER
        if pc.all(pc.is_in(lower, pa.array(BOOLEANS))).as_py():
            return Kind.BOOLEAN
        return Kind.TEXT

    def _encode(self, text: Cells) -> Array:
        encoded = text.dictionary_encode()
        codes = np.array([self._code(level) for level in encoded.dictionary.to_pylist()])
        return np.asarray(codes[np.asarray(encoded.indices)], dtype=np.float64)

    def _code(self, level: str) -> float:
        if not (level if self.forced_text else is_word(level)):
            return np.nan
        # macOS stores an accent apart from its letter.
        return self.codes.setdefault(unicodedata.normalize("NFC", level), len(self.codes))

    def is_droppable(self, cell: str) -> bool:
        """Whether an unusable cell is a flaw in its row, rather than a doubt about the column."""
        if not is_number(cell) or "inf" in cell.lower():
            return True
        return self.kind is Kind.NUMBER and self.numbers.given

    def fault(self, cell: str, place: str) -> ColumnError:
        """Why a cell cannot be used."""
        name, found = quoted(self.name), quoted(cell)
        ways = ["mend it"]
        if cell.lower() in MISSING:
            problem = f"{found} marks a missing value" if cell else "the cell is empty"
        elif not is_number(cell):
            expected = "a number" if self.kind is Kind.NUMBER else "true or false"
            problem = f"{found} is not {expected}"
        elif self.kind is not Kind.NUMBER:
            problem = f"{found} is a number in a column of text"
        elif np.isnan(self.numbers.parse(pa.array([cell]))[0]):
            problem = f"{found} is not a number where the decimal mark is {self.numbers.mark!r}"
            ways.append("set the mark with --decimal")
        else:
            problem = f"{found} is not finite"
        if self.is_droppable(cell):
            ways.append("drop such rows with --drop-rows")
        if not self.is_target:
            if is_word(cell) or (cell and self.kind is not Kind.NUMBER):
                ways.append(f"read the column as categories with --text {name}")
            ways.append(f"leave the column out with --exclude {name}")
        way_out = f"{', '.join(ways[:-1])}, or {ways[-1]}" if ways[1:] else ways[0]
        return ColumnError(f"column {name}, {place}: {problem}", way_out)

    def check_levels(self, place: str) -> None:
        """Refuse text as early as it can be seen to be of no use."""
        if self.codes and self.is_target:
            raise ColumnError(
                f"column {quoted(self.name)}, {place}: {quoted(next(iter(self.codes)))} is text, "
                "and a target must be a number",
                "write it as one, or choose another --target",
            )
        if len(self.codes) > limits.MAX_LEVELS:
            if not self.forced_text:
                suspects.check_meaning(self.name, list(self.codes), place)
            raise ColumnError(
                f"column {quoted(self.name)}, from {place}: its text has more than the limit of "
                f"{limits.MAX_LEVELS:,} levels, as an identifier would",
                f"group them, or leave it out with --exclude {quoted(self.name)}",
            )

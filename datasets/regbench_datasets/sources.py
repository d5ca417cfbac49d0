"""From a source (a built-in name, `synthetic:…` or a path) to its rows."""

from dataclasses import replace
from pathlib import Path

from regbench_datasets.builtin import BUILT_IN
from regbench_datasets.dataset import Dataset
from regbench_datasets.errors import DataError, unknown
from regbench_datasets.selection import Selection, choose
from regbench_datasets.synthetic import Synthetic, is_synthetic

_DEFAULTS = Selection()


def precheck(source: str) -> tuple[int, int, int] | None:
    """Refuse a bad source without reading it. A synthetic one gives (rows, features, targets)."""
    if is_synthetic(source):
        size = Synthetic.parse(source)
        return size.rows, size.features, size.targets
    if source not in BUILT_IN and not Path(source).is_file():
        raise unknown("dataset", source, BUILT_IN)
    return None


def load(source: str, selection: Selection = _DEFAULTS) -> Dataset:
    precheck(source)
    if is_synthetic(source):
        arrays, credit = Synthetic.parse(source).make(), ""
    elif source in BUILT_IN:
        arrays, credit = BUILT_IN[source].make(), BUILT_IN[source].credit
    else:
        raise DataError(f"{source} is not a built-in dataset")
    return replace(arrays.select(source, choose(arrays.header, selection)), credit=credit)

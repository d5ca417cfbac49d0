"""Built-in data, generators, users' files and splits."""

from regbench_datasets.builtin import Entry, catalogue
from regbench_datasets.dataset import Dataset, Split, Truth
from regbench_datasets.errors import DataError
from regbench_datasets.selection import Selection
from regbench_datasets.sources import load, precheck

__all__ = [
    "DataError",
    "Dataset",
    "Entry",
    "Selection",
    "Split",
    "Truth",
    "catalogue",
    "load",
    "precheck",
]

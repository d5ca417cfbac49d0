"""Datasets as files that workers map into memory, written once each."""

import hashlib
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from regbench.exact.rows import ArrayRows
from regbench.harness.plan import SplitSource
from regbench.runs.cell import Matrix
from regbench.runs.outputs import naming_failure
from regbench.runs.records import digest
from regbench_backends.recipe import Recipe
from regbench_core.arrays import Array
from regbench_datasets import Dataset, Truth, load, selected

PARTS = ("X_train", "y_train", "X_test", "y_test")
_HINT = ". It is a temporary copy of the data; TMPDIR sets the folder for those"


@dataclass(frozen=True)
class SplitRows:
    fitted: ArrayRows
    validation: ArrayRows
    test: ArrayRows


@dataclass(frozen=True, kw_only=True)
class StoredDataset:
    scratch: Path
    key: str  # a digest of the content, names included
    features: tuple[str, ...]
    targets: tuple[str, ...]
    fit_intercept: bool
    truth: Truth | None
    credit: str
    notes: tuple[str, ...]

    def path(self, part: str) -> Path:
        return self.scratch / f"{self.key}-{part}.npy"

    def mapped(self, part: str) -> Array:
        return np.asarray(np.load(self.path(part), mmap_mode="r"))

    def parts(self, recipe: Recipe) -> SplitRows:
        X, y, X_test, y_test = map(self.mapped, PARTS)
        cut = recipe.fitted_rows(len(X))
        pairs = ((X[:cut], y[:cut]), (X[cut:], y[cut:]), (X_test, y_test))
        return SplitRows(*(ArrayRows(*pair, self.features, self.targets) for pair in pairs))

    def rows_key(self, recipe: Recipe) -> str:
        """Recipes with the same key have the same exact answer."""
        minimised = (recipe.objective, recipe.penalises_scaled)
        other = () if recipe.objective.is_least_squares else minimised
        return digest(self.key, recipe.validation_fraction, recipe.fit_intercept, *other)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Apart from the run folder, which gets shared, and removed however the run ends."""
    with tempfile.TemporaryDirectory(prefix="regbench-") as folder:
        # Its input closes when this process ends, even by SIGKILL.
        command = ["/bin/sh", "-c", 'read _; rm -rf -- "$0"', folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
            yield Path(folder)


def store(source: SplitSource, scratch: Path, given: Dataset | None = None) -> StoredDataset:
    dataset = selected(given, source.columns) if given else load(source.dataset, source.columns)
    split = dataset.split(source.test_fraction, source.split_seed)
    arrays = {part: np.ascontiguousarray(getattr(split, part)) for part in PARTS}
    hashes = [(a.shape, hashlib.sha256(a.ravel().data).hexdigest()) for a in arrays.values()]
    stored = StoredDataset(
        scratch=scratch.resolve(),
        key=digest(hashes, dataset.features, dataset.targets),
        features=dataset.features,
        targets=dataset.targets,
        fit_intercept=dataset.fit_intercept,
        truth=dataset.truth,
        credit=dataset.credit,
        notes=dataset.notes,
    )
    for part, array in arrays.items():
        # np.save would report a short write without its cause.
        with naming_failure(stored.path(part), _HINT), stored.path(part).open("wb") as file:
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
            file.write(array.data)
    return stored


def matrix(array: Array) -> Matrix:
    return tuple(map(tuple, array.tolist()))

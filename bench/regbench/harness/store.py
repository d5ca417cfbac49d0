"""Datasets as files that workers map into memory, written once each."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from regbench.harness.plan import Source
from regbench.runs.records import Matrix, Reference, Sample, digest
from regbench.validate.exact import Exact
from regbench.validate.rows import ArrayRows
from regbench_backends.protocol import Array
from regbench_backends.recipe import Recipe
from regbench_datasets import Truth, load

PARTS = ("X_train", "y_train", "X_test", "y_test")
_SAMPLE_ROWS, _SAMPLE_VALUES = 400, 8000


@dataclass(frozen=True)
class Parts:
    fitted: ArrayRows
    validation: ArrayRows
    test: ArrayRows


@dataclass(frozen=True, kw_only=True)
class Stored:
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

    def parts(self, recipe: Recipe) -> Parts:
        X, y, X_test, y_test = map(self.mapped, PARTS)
        cut = recipe.fitted_rows(len(X))
        pairs = ((X[:cut], y[:cut]), (X[cut:], y[cut:]), (X_test, y_test))
        return Parts(*(ArrayRows(*pair, self.features, self.targets) for pair in pairs))

    def rows_key(self, recipe: Recipe) -> str:
        return digest(self.key, recipe.validation_fraction, recipe.fit_intercept)


def store(source: Source, scratch: Path) -> Stored:
    dataset = load(source.dataset, source.columns)
    split = dataset.split(source.test_fraction, source.split_seed)
    arrays = {part: np.ascontiguousarray(getattr(split, part)) for part in PARTS}
    hashes = [(a.shape, hashlib.sha256(a.ravel().data).hexdigest()) for a in arrays.values()]
    stored = Stored(
        scratch=scratch.resolve(),
        key=digest(hashes, dataset.features, dataset.targets),
        features=dataset.features,
        targets=dataset.targets,
        fit_intercept=dataset.fit_intercept,
        truth=dataset.truth,
        credit=dataset.credit,
        notes=dataset.notes,
    )
    scratch.mkdir(exist_ok=True)
    for part, array in arrays.items():
        np.save(stored.path(part), array)
    return stored


def reference_of(name: str, data: Stored, recipe: Recipe, exact: Exact) -> Reference:
    parts, truth = data.parts(recipe), data.truth
    drawn = len(data.features) == 1 or not parts.test.count
    errors = np.where(np.isfinite(exact.std_errors), exact.std_errors, np.array(None))
    return Reference(
        key=data.rows_key(recipe),
        dataset=name,
        features=data.features,
        targets=data.targets,
        rows=parts.fitted.count,
        validation_rows=parts.validation.count,
        test_rows=parts.test.count,
        coef=matrix(exact.coef),
        intercept=tuple(exact.intercept.tolist()),
        std_errors=matrix(errors),
        rank=int(exact.rank),
        true_coef=matrix(truth.coef) if truth else None,
        true_intercept=tuple(truth.intercept.tolist()) if truth else None,
        train_sample=_sample(parts.fitted) if drawn else Sample(),
        test_sample=_sample(parts.test),
        credit=data.credit,
        notes=data.notes,
    )


def matrix(array: Array) -> Matrix:
    return tuple(map(tuple, array.tolist()))


def _sample(rows: ArrayRows) -> Sample:
    width = len(rows.features) + len(rows.targets)
    count = min(rows.count, _SAMPLE_ROWS, max(20, _SAMPLE_VALUES // width))
    picked = np.linspace(0, rows.count - 1, count).astype(int)
    return Sample(X=matrix(rows.X[picked]), y=matrix(rows.y[picked]))

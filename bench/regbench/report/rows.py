"""Cells as flat rows: what summary.csv and `load_run` hold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from regbench.report.text import origin
from regbench.runs.records import Cell, Reference, Run
from regbench.runs.speed import speed_against_keras


@dataclass(frozen=True, kw_only=True)
class Row:
    """One cell. docs/report.md describes each field."""

    run: str
    id: str
    label: str
    dataset: str
    backend: str
    device: str
    dtype: str
    tf32: bool
    batch_size: str | None
    recipe: str | None
    status: str
    verdict: str | None
    ranked: bool
    gap: float | None
    digits: float | None
    digits_against: str
    drift: float | None
    train_rmse: float | None
    test_rmse: float | None
    test_mae: float | None
    test_r2: float | None
    learning_rate: float | None
    epochs: int | None
    steps: int | None
    tuning_s: float | None
    setup_s: float | None
    transfer_s: float | None
    first_fit_s: float | None
    warm_s: float | None
    warm_min_s: float | None
    warm_max_s: float | None
    warm_samples: int
    speed_vs_keras: float | None
    peak_host_bytes: int | None
    peak_device_bytes: int | None
    rows: int | None
    features: int | None
    targets: int | None
    machine: str
    machine_kind: str
    findings: str
    reason: str | None


FIELDS = tuple(field.name for field in fields(Row))


def rows_of(runs: Sequence[Run]) -> list[Row]:
    rows = []
    for run in named_apart(runs):
        speeds = speed_against_keras(run.cells)
        for cell in run.cells:
            reference = run.references.get(cell.reference)
            rows.append(_row(run.name, cell, reference, speeds.get(cell.id)))
    return rows


def named_apart(runs: Sequence[Run]) -> list[Run]:
    """Folders from two hosts often share a name; those get their place in the order given."""
    uses = Counter(run.name for run in runs)
    return [
        replace(run, name=f"{run.name} ({place})") if uses[run.name] > 1 else run
        for place, run in enumerate(runs, 1)
    ]


def _recipe(cell: Cell) -> str | None:
    if cell.batch_size is None:
        return "closed form"
    return "tuned, whitened" if cell.tuning and cell.tuning.whitened else origin(cell)


def _row(run: str, cell: Cell, reference: Reference | None, speed: float | None) -> Row:
    return Row(
        run=run,
        id=cell.id,
        label=cell.label,
        dataset=cell.dataset,
        backend=cell.backend,
        device=cell.device,
        dtype=cell.dtype,
        tf32=cell.tf32,
        batch_size=None if cell.batch_size is None else str(cell.batch_size),
        recipe=_recipe(cell),
        status=cell.status.value,
        verdict=cell.verdict.value if cell.verdict else None,
        ranked=cell.ranked,
        gap=cell.gap,
        digits=cell.digits,
        digits_against=cell.digits_against,
        drift=cell.drift,
        train_rmse=cell.train.rmse if cell.train else None,
        test_rmse=cell.test.rmse if cell.test else None,
        test_mae=cell.test.mae if cell.test else None,
        test_r2=cell.test.r2 if cell.test else None,
        learning_rate=cell.recipe.learning_rate if cell.recipe else None,
        epochs=cell.epochs,
        steps=cell.steps,
        tuning_s=cell.tuning.seconds if cell.tuning else None,
        setup_s=cell.setup_s,
        transfer_s=cell.transfer_s,
        first_fit_s=cell.first_fit_s,
        warm_s=cell.warm_s,
        warm_min_s=min(cell.fit_s, default=None),
        warm_max_s=max(cell.fit_s, default=None),
        warm_samples=len(cell.fit_s),
        speed_vs_keras=speed,
        peak_host_bytes=cell.peak_host_bytes,
        peak_device_bytes=cell.peak_device_bytes,
        rows=reference.rows if reference else None,
        features=len(reference.features) if reference else None,
        targets=len(reference.targets) if reference else None,
        machine=cell.machine,
        machine_kind=cell.machine_kind,
        findings=" ".join(finding.code for finding in cell.findings),
        reason=cell.reason,
    )

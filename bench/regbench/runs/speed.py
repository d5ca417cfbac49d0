"""How many times faster than `keras` each cell of a run is."""

from collections.abc import Sequence
from statistics import median

from regbench.judging.verdict import Verdict
from regbench.runs.cell import Cell, grouped


def speed_against_keras(cells: Sequence[Cell]) -> dict[str, float]:
    """By cell id: the ratio of warm fits, on the same rows and on like machines only."""
    real = (cell for cell in cells if cell.timing.trusted and not cell.on_logical_cpus)
    timed = (c for c in real if c.timing.fit_s and c.outcome.verdict != Verdict.DIVERGED)
    ratios = {}
    for alike in grouped(timed, _conditions).values():
        keras = [cell for cell in alike if cell.asked.backend == "keras"]
        for cell in alike:
            if rivals := [median(k.timing.fit_s) for k in keras if _comparable(cell, k)]:
                ratios[cell.id] = min(rivals) / median(cell.timing.fit_s)
    return ratios


def _conditions(cell: Cell) -> tuple[object, ...]:
    asked, provenance = cell.asked, cell.provenance
    return provenance.reference, provenance.machine_kind, asked.device, asked.precision.dtype


def _comparable(cell: Cell, keras: Cell) -> bool:
    """Cells with a recipe must take the same steps. Where there is none, both must match."""
    if cell.training.recipe is None:
        return cell.ranked and keras.ranked
    own, other = (
        (c.training.recipe, c.asked.precision, c.provenance.threads) for c in (cell, keras)
    )
    return own == other

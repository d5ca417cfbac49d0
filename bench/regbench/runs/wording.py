"""Cells in words, the same in the terminal and the report."""

from collections.abc import Callable, Sequence

from regbench.runs.cell import Cell
from regbench.runs.records import Reference
from regbench_core.text import counted, seconds

Facet = Callable[[Cell], str | None]  # one way in which cells can differ
OUTCOMES = ("match", "close", "off", "diverged", "timeout", "failed", "skipped")
SINGLE_FIT, UNTRUSTED = "*", "?"
_ROWS = {
    "standard": "standardised rows; --scaling none gives it raw ones",
    "features": "standardised features and raw targets",
    "whiten": "whitened rows",
    "none": "raw rows",
}


def device(cell: Cell) -> str:
    return str(cell.asked.device)


def precision(cell: Cell) -> str:
    return str(cell.asked.precision)


def batch(cell: Cell) -> str | None:
    if (size := cell.asked.batch_size) is None:
        return None
    return "full batch" if size == "full" else f"batch {size}"


def origin(cell: Cell) -> str | None:
    """Where the recipe came from. None for a closed form."""
    if cell.asked.is_function:
        return "own function"
    if cell.training.tuning or cell.asked.tuned_twin:
        return "tuned"
    return "as written" if cell.training.recipe else None


def replicas(cell: Cell) -> str | None:
    return counted(count, "replica") if (count := cell.provenance.replicas) else None


def time_mark(cell: Cell) -> str:
    """What follows a warm time. The run's cautions explain it."""
    if not cell.timing.trusted:
        return UNTRUSTED
    return SINGLE_FIT if cell.timing.single_fit else ""


def shape(reference: Reference) -> str:
    targets = len(reference.targets)
    several = f" with {targets} targets" if targets > 1 else ""
    return f"{reference.rows:,} × {len(reference.features):,}{several}"


FACETS = (origin, device, precision, batch)


def full_name(cell: Cell) -> str:
    """Such as `tape-xla (cpu, float32, batch 32)`."""
    training, parts = (
        cell.training,
        [device(cell), *filter(None, [replicas(cell)]), precision(cell)],
    )
    if size := batch(cell):
        parts.append("full batch" if training.steps and training.steps == training.epochs else size)
    if cell.asked.is_function and training.epochs:
        parts.append(counted(training.epochs, "epoch"))
    if cell.asked.tuned_twin:
        parts.append("tuned")
    if training.whitened:
        parts.append("whitened first")
    return f"{cell.asked.backend} ({', '.join(parts)})"


def how_function_ran(cell: Cell) -> str | None:
    """What a function's times and verdict stand for."""
    training = cell.training
    if not (cell.asked.is_function and training.epochs and training.scaling):
        return None
    found = ""
    if training.tuning:
        what = "found to match" if training.tuning.reached else "the best attempt"
        found = f", {what} in a search of {seconds(training.tuning.seconds)}"
    return (
        f"{cell.asked.backend} ran {counted(training.epochs, 'epoch')}{found}. It was given "
        f"{_ROWS[training.scaling]}. Each of its fits includes building its model."
    )


def distinction(cells: Sequence[Cell], facets: Sequence[Facet] = FACETS) -> Callable[[Cell], str]:
    """A function that words a cell by the facets in which these cells differ."""
    varied = [facet for facet in facets if len(set(map(facet, cells)) - {None}) > 1]
    return lambda cell: ", ".join(filter(None, (facet(cell) for facet in varied)))


def namer(cells: Sequence[Cell], facets: Sequence[Facet] = FACETS) -> Callable[[Cell], str]:
    """A function that names a cell among these, such as `tape (batch 32)`."""
    words = distinction(cells, facets)
    return lambda cell: cell.asked.backend + (f" ({words(cell)})" if words(cell) else "")

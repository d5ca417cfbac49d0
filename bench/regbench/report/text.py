"""Users' names made safe to show, and cells told apart in few words."""

from collections.abc import Callable, Sequence

from regbench.runs.records import Cell

Facet = Callable[[Cell], str | None]
OUTCOMES = ("match", "close", "off", "diverged", "timeout", "failed", "skipped")


def shortened(text: str, most: int) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def device(cell: Cell) -> str:
    return cell.device


def precision(cell: Cell) -> str:
    return "TF32" if cell.tf32 else cell.dtype


def batch(cell: Cell) -> str | None:
    if cell.batch_size is None:
        return None
    return "full batch" if cell.batch_size == "full" else f"batch {cell.batch_size}"


def origin(cell: Cell) -> str | None:
    """Where the recipe came from. None for a closed form."""
    if cell.tuning or cell.beside_written:
        return "tuned"
    return "as written" if cell.recipe else None


FACETS = (origin, device, precision, batch)


def distinction(cells: Sequence[Cell], facets: Sequence[Facet] = FACETS) -> Callable[[Cell], str]:
    """A function that words a cell by the facets in which these cells differ."""
    varied = [facet for facet in facets if len(set(map(facet, cells)) - {None}) > 1]
    return lambda cell: ", ".join(filter(None, (facet(cell) for facet in varied)))


def namer(cells: Sequence[Cell]) -> Callable[[Cell], str]:
    """A function that names a cell among these, such as `tape (batch 32)`."""
    words = distinction(cells)
    return lambda cell: f"{cell.backend} ({words(cell)})" if words(cell) else cell.backend


def outcome(cell: Cell) -> str:
    return (cell.verdict or cell.status).value

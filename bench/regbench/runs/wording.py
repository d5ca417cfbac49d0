"""Numbers and cells in words, the same in the terminal and the report."""

from collections.abc import Sequence

from regbench.runs.records import Cell


def seconds(value: float | None) -> str:
    if value is None:
        return ""
    for scale, unit in ((1e-6, "µs"), (1e-3, "ms")):
        if value < 999.5 * scale:
            return f"{value / scale:.3g} {unit}"
    return f"{value:.3g} s" if value < 999.5 else f"{value:,.0f} s"


def times(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return f"{float(f'{ratio:.3g}'):,.0f}×" if ratio >= 99.5 else f"{ratio:.2g}×"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 4) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def setting(cell: Cell) -> str:
    """Such as `tape-xla (cpu, float32, batch 32)`."""
    parts = [cell.device, "TF32" if cell.tf32 else cell.dtype]
    if cell.batch_size is not None:
        full = cell.batch_size == "full" or (cell.steps and cell.steps == cell.epochs)
        parts.append("full batch" if full else f"batch {cell.batch_size}")
    if cell.beside_written:
        parts.append("tuned")
    if cell.tuning and cell.tuning.whitened:
        parts.append("whitened first")
    return f"{cell.backend} ({', '.join(parts)})"

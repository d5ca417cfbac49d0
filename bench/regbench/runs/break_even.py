"""CPU against GPU at equal accuracy: the speed-ups, and the size from which the GPU pays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from regbench.runs.cell import Cell, grouped
from regbench.runs.noise import FitTimes, Ties, from_scratch
from regbench.runs.records import Reference, Run
from regbench.runs.wording import shape
from regbench_core.text import times


class Cost(StrEnum):
    WARM = "repeated fit"
    TRANSFER = "with transfer"
    FIRST = "with transfer and compilation"

    def of(self, cell: Cell, *, with_tuning: bool) -> FitTimes:
        if self is Cost.FIRST:
            return from_scratch(cell, with_tuning=with_tuning)
        return FitTimes(cell, "warm", (cell.timing.transfer_s or 0) if self is Cost.TRANSFER else 0)


@dataclass(frozen=True)
class DeviceComparison:
    """Each device's fastest match on the same rows, each at its own best batch size."""

    reference: Reference
    cpu: Cell
    gpu: Cell
    speed_up: float
    tie: bool

    @property
    def gpu_wins(self) -> bool:
        return self.speed_up > 1 and not self.tie

    @property
    def shape(self) -> str:
        return shape(self.reference)


@dataclass(frozen=True)
class SpeedUpCurve:
    """The GPU's speed-up against the size of the data."""

    backend: str | None  # None: the fastest of any backend on each device, closed forms included
    cost: Cost
    points: tuple[DeviceComparison, ...]  # by growing size
    unmatched: int = 0  # sizes at which the CPU has a match and the GPU, though tried, has none

    @property
    def break_even(self) -> DeviceComparison | None:
        """The smallest size from which the GPU wins at every size measured."""
        wins = [point.gpu_wins for point in self.points]
        return next((point for at, point in enumerate(self.points) if all(wins[at:])), None)

    @property
    def unlike(self) -> list[str]:
        """What else differs between the two sides, and has its share in the speed-up."""
        found = []
        if self.backend and any(
            p.gpu.provenance.xla and not p.cpu.provenance.xla for p in self.points
        ):
            found.append("XLA was on for the GPU only")
        if (replicas := max(point.gpu.provenance.replicas or 1 for point in self.points)) > 1:
            found.append(f"the GPU side used up to {replicas} GPUs")
        return found

    def sentence(self, *, with_machine: bool = False) -> str:
        gpu, best = self.points[0].gpu, max(self.points, key=lambda point: point.speed_up)
        machine = f" of {gpu.provenance.machine}" * with_machine
        place = f"{gpu.asked.device}{machine}, {gpu.asked.precision}"
        subject = f"{self.backend or 'Best of all backends'} ({place}), {self.cost}"
        peak = f"best speed-up {times(best.speed_up)}, at {best.shape}"
        if self.backend is None and self.cost is Cost.FIRST:
            subject += ", and tuning"
        peak += "".join(f"; {difference}" for difference in self.unlike)
        if self.unmatched:
            peak += f"; left out, for want of a GPU match: {self.unmatched} of the sizes"
        if (even := self.break_even) is None:
            outcome = "wins only at some sizes" if best.gpu_wins else "never breaks even"
            return f"{subject}: the GPU {outcome} up to {self.points[-1].shape}; {peak}."
        smallest = ", the smallest size measured" if even is self.points[0] else ""
        return f"{subject}: the GPU is faster from {even.shape}{smallest}; {peak}."


def speed_up_curves(run: Run) -> Iterator[SpeedUpCurve]:
    tried = (cell for cell in run.cells if cell.provenance.reference)
    groups = grouped(tried, lambda c: (c.provenance.machine_kind, c.asked.precision.dtype))
    for alike in groups.values():
        cpus = [cell for cell in alike if cell.ranked and not _on_gpu(cell)]
        by_gpu = grouped(filter(_on_gpu, alike), lambda c: (c.asked.device, c.asked.precision))
        for gpus in by_gpu.values():
            for backend in [None, *dict.fromkeys(cell.asked.backend for cell in gpus)]:
                yield from _curves(run, backend, cpus, gpus)


def _curves(
    run: Run, backend: str | None, cpus: Sequence[Cell], gpus: Sequence[Cell]
) -> Iterator[SpeedUpCurve]:
    def by_rows(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
        own = (cell for cell in cells if backend in (None, cell.asked.backend))
        return grouped(own, lambda cell: cell.provenance.reference)

    def fastest(cells: Sequence[Cell], cost: Cost) -> FitTimes:
        # Closed forms need no tuning, so against them it counts.
        costs = (cost.of(cell, with_tuning=backend is None) for cell in cells)
        return min(costs, key=lambda fits: fits.median_s)

    on_cpu, on_gpu = by_rows(cpus), by_rows([cell for cell in gpus if cell.ranked])
    matched = sorted(filter(on_cpu.__contains__, on_gpu), key=lambda key: run.references[key].size)
    ties = Ties(run.cells)
    unmatched = len(on_cpu.keys() & by_rows(gpus)) - len(matched)
    for cost in Cost if matched else ():
        points = []
        for key in matched:
            cpu, gpu = fastest(on_cpu[key], cost), fastest(on_gpu[key], cost)
            speed_up, tie = cpu.median_s / gpu.median_s, ties.tied(cpu, gpu)
            points.append(DeviceComparison(run.references[key], cpu.cell, gpu.cell, speed_up, tie))
        yield SpeedUpCurve(backend, cost, tuple(points), unmatched)


def gpu_answer(run: Run) -> list[str]:
    """Whether the GPU pays, in sentences. Empty when the run asked for no GPU."""
    asked = [cell for cell in run.cells if _on_gpu(cell)]
    if not asked:
        return []
    if not any(cell.outcome.verdict for cell in asked):
        # A backend that never uses a GPU says least about why there was none.
        reason = max((cell.reason or "" for cell in asked), key=len)
        any_ran = any(cell.outcome.verdict for cell in run.cells)
        half = "this is the CPU half only" if any_ran else "none is timed"
        return [f"No fit ran on a GPU, so {half} ({reason})."]
    several = len({cell.provenance.machine_kind for cell in run.cells} - {""}) > 1
    return [curve.sentence(with_machine=several) for curve in speed_up_curves(run)] or [
        "No dataset has a match on both the CPU and the GPU of one kind of machine, "
        "so there is no speed-up at equal accuracy."
    ]


def _on_gpu(cell: Cell) -> bool:
    return cell.asked.device.is_gpu

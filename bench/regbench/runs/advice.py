"""What is fastest, among the cells that reached the right answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from regbench.runs.cell import grouped
from regbench.runs.noise import FitTimes, Ties, from_scratch
from regbench.runs.records import Run
from regbench.runs.wording import SINGLE_FIT, UNTRUSTED, full_name, time_mark
from regbench_core.text import counted, joined, seconds, times

_BUSY_CORES = 0.5
_UNSTEADY = 1.5  # between the first and last deciles of the pace


@dataclass(frozen=True)
class Advice:
    """For one set of rows on one kind of machine. Each tuple is fastest first, then its ties."""

    label: str
    fastest: tuple[FitTimes, ...]  # by warm fit; empty when nothing matched
    fastest_trained: tuple[FitTimes, ...]  # the same, without the closed forms
    fastest_once: tuple[FitTimes, ...]  # with tuning, set-up and compilation counted

    def sentences(self) -> list[str]:
        if not self.fastest:
            return [
                "None is recommended: that takes a match, a trusted warm fit, and no failed tuning."
            ]
        found = [f"Fastest match: {_named(self.fastest)}."]
        if self.fastest_trained and self.fastest_trained[0] != self.fastest[0]:
            found.append(f"Fastest by gradient descent: {_named(self.fastest_trained)}.")
        once = _named(self.fastest_once)
        return [*found, f"For a single fit, with tuning, set-up and compilation: {once}."]


def advise(run: Run) -> list[Advice]:
    judged = [cell for cell in run.cells if cell.outcome.verdict]
    several = len({cell.provenance.machine_kind for cell in judged}) > 1
    groups = grouped(
        (cell for cell in judged if not cell.on_logical_cpus),
        lambda c: (c.asked.label, c.provenance.reference, c.provenance.machine_kind),
    )
    advice, ties = [], Ties(run.cells)
    for (label, _, _), cells in groups.items():
        where = f" on {cells[0].provenance.machine}" if several else ""
        warm = [FitTimes(cell) for cell in cells if cell.ranked]
        trained = [fits for fits in warm if not fits.cell.asked.is_closed_form]
        once = [
            from_scratch(cell)
            for cell in cells
            if cell.right and cell.once_s and cell.timing.trusted
        ]
        leaders = (_leaders(entrants, ties) for entrants in (warm, trained, once))
        advice.append(Advice(label + where, *leaders))
    return advice


def cautions(run: Run) -> list[str]:
    """What to know before acting on the run's times."""
    found, planned = [], run.info.planned_cells
    if len(run.cells) < planned:
        found.append(
            f"This run is unfinished: it holds {len(run.cells):,} of {counted(planned, 'cell')}. "
            "Its command, with the same --out, resumes it."
        )
    if logical := [cell for cell in run.cells if cell.on_logical_cpus]:
        names = joined(list(dict.fromkeys(cell.asked.backend for cell in logical)))
        found.append(
            f"{names} ran its replicas on logical CPUs, which share the same cores. That shows "
            "whether it takes the right steps. Its times say nothing about several real devices, "
            "so they are not ranked or compared."
        )
    if doubted := [cell.id for cell in run.cells if not cell.timing.trusted]:
        found.append(
            f"The times of {counted(len(doubted), 'cell')} are marked {UNTRUSTED} and left out of "
            "every ranking and ratio. Over a third of a warm fit went on page faults, and another "
            f"process did not give the same time: {joined(doubted, 8)}."
        )
    if single := sum(cell.timing.single_fit for cell in run.cells):
        found.append(
            f"A warm time marked {SINGLE_FIT} is that of a long first fit, which was not repeated "
            f"({counted(single, 'cell')}). It includes what only a first fit does, such as "
            "building Keras' graph. --repeats 1 times a warm fit too."
        )
    others = (cell.timing.busy_cores or 0 for cell in run.cells)
    if busy := [cores for cores in others if cores > _BUSY_CORES]:
        found.append(
            f"Other processes used up to {max(busy):.1f} cores during the timing of "
            f"{counted(len(busy), 'cell')}, so those times may be too long."
        )
    paced = (cell for cell in run.cells if cell.timing.pace_s)
    for machine, cells in grouped(paced, lambda cell: cell.provenance.machine).items():
        paces = sorted(median(cell.timing.pace_s) for cell in cells)
        if (spread := paces[-1 - len(paces) // 10] / paces[len(paces) // 10]) > _UNSTEADY:
            found.append(
                f"The speed of {machine} itself varied {times(spread)} from cell to cell. Ties "
                "allow for that; times and ratios are as measured."
            )
    kinds = len({cell.provenance.machine_kind for cell in run.cells if cell.timing.fit_s})
    if kinds > 1:
        found.append(f"Cells ran on {kinds} kinds of machine, whose timings are kept apart.")
    return found


def _leaders(entrants: Iterable[FitTimes], ties: Ties) -> tuple[FitTimes, ...]:
    order = sorted(entrants, key=lambda fits: fits.median_s)
    return tuple(fits for fits in order if ties.tied(order[0], fits))


def _named(leaders: tuple[FitTimes, ...]) -> str:
    first, *ties = dict.fromkeys(full_name(fits.cell) for fits in leaders)
    text = f"{first}, {seconds(leaders[0].median_s)}"
    text += time_mark(leaders[0].cell) if leaders[0].kind == "warm" else ""
    return f"{text}, tied within noise with {joined(ties)}" if ties else text

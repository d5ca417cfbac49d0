"""What to know before acting on a run's times."""

from statistics import median

from regbench.runs.cell import grouped
from regbench.runs.records import Run
from regbench.runs.wording import SINGLE_FIT, UNTRUSTED, full_name
from regbench_core.text import counted, joined, times

_BUSY_CORES = 0.5
_UNSTEADY = 1.5  # between the first and last deciles of the pace


def cautions(run: Run) -> list[str]:
    found = []
    if logical := [cell for cell in run.cells if cell.on_logical_cpus]:
        names = joined(list(dict.fromkeys(cell.asked.backend for cell in logical)))
        found.append(
            f"{names} ran its replicas on logical CPUs, which share the same cores. That shows "
            "whether it takes the right steps. Its times say nothing about several real devices, "
            "so they are not ranked or compared."
        )
    if untrusted := [cell for cell in run.cells if not cell.timing.trusted]:
        doubted = [f"{full_name(cell, run.cells)} on {cell.asked.label}" for cell in untrusted]
        found.append(
            f"A time marked {UNTRUSTED} is left out of every ranking and ratio. Over a third of it "
            "went on getting memory from the system, and a second process did not give the same "
            f"time. That applies to {joined(doubted)}."
        )
    if single := sum(cell.timing.single_fit for cell in run.cells):
        found.append(
            f"A time marked {SINGLE_FIT} is that of a long fit, which was not repeated "
            f"({counted(single, 'fit')}), so it includes building the graph. "
            "--repeats 1 repeats it."
        )
    others = (cell.timing.busy_cores or 0 for cell in run.cells)
    if busy := [cores for cores in others if cores > _BUSY_CORES]:
        found.append(
            f"Other processes used up to {max(busy):.1f} cores during the timing of "
            f"{counted(len(busy), 'fit')}, so those times may be too long."
        )
    paced = grouped((c for c in run.cells if c.timing.pace_s), lambda c: c.provenance.machine)
    for machine, cells in paced.items():
        paces = sorted(median(cell.timing.pace_s) for cell in cells)
        if (spread := paces[-1 - len(paces) // 10] / paces[len(paces) // 10]) > _UNSTEADY:
            found.append(
                f"The speed of the computer{f' named {machine}' * (len(paced) > 1)} varied "
                f"{times(spread)} during the run, so smaller differences in time mean little."
            )
    kinds = len({cell.provenance.machine_kind for cell in run.cells if cell.timing.fit_s})
    if kinds > 1:
        found.append(f"The fits ran on {kinds} kinds of machine, whose times are kept apart.")
    return found

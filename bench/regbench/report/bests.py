"""The summary's table: each backend at its best on one dataset."""

from dataclasses import dataclass

from regbench.runs.badges import badge
from regbench.runs.records import Run
from regbench.runs.standings import Standings
from regbench.runs.wording import (
    batch,
    description,
    device,
    distinction,
    origin,
    precision,
    time_mark,
    unranked,
)
from regbench_backends.registry import BUILT_IN
from regbench_core.text import seconds, times


@dataclass(frozen=True)
class BestRow:
    backend: str
    meaning: str
    badge: str
    setting: str
    single: str
    repeated: str
    speed: str
    ranked: bool


def best_rows(run: Run, standings: Standings) -> list[BestRow]:
    rows, varying = [], distinction(standings.cells, (precision, origin))
    for cell in standings.bests:
        speed = "baseline" if cell is standings.baseline else times(standings.speed(cell))
        rows.append(
            BestRow(
                backend=cell.asked.backend,
                meaning=str(BUILT_IN.get(cell.asked.backend) or description(cell)),
                badge=badge(run, cell),
                setting=", ".join(filter(None, [device(cell).upper(), batch(cell), varying(cell)])),
                single=seconds(cell.once_s),
                repeated=seconds(cell.timing.warm_s) + time_mark(cell),
                speed=speed or (unranked(cell) if cell.outcome.verdict == "match" else ""),
                ranked=cell.ranked,
            )
        )
    return rows

"""How often `regbench compare` cries wolf, and how often it catches a backend made twice as slow.

Run as `python benchmarks/compare_rates.py FOLDER`. Every run is a process of its own, and a
neighbour keeps one core busy at random half of the time.
"""

import os
import random
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from multiprocessing import Process
from pathlib import Path

from regbench.runs.compare import compare_runs
from regbench.runs.folder import read_run
from regbench.runs.speed import grouped
from regbench.runs.timing_change import Pair
from regbench_backends.numpy_backend import NumpyTrainer

PAIRS = 20
SLOWED = "compare_rates:Repeating"


class RepeatingTrainer(NumpyTrainer):
    def train(self, *, trace=False):
        for _ in range(int(os.environ["TIMES"])):
            fit = super().train(trace=trace)
        return fit


class Repeating:
    """The numpy backend, doing all of its work $TIMES times."""

    prepare = RepeatingTrainer


def neighbour():
    while True:
        until = time.monotonic() + random.uniform(0.5, 10)
        while time.monotonic() < until:
            pass
        time.sleep(random.uniform(0.5, 10))


def run(out, backends, times):
    axes = f"--dataset boston --batch-size 32,64,full --backend {backends}"
    command = [sys.executable, "-m", "regbench", "run", *axes.split(), "--no-report", "--out", out]
    env = {**os.environ, "TIMES": str(times), "PYTHONPATH": str(Path(__file__).parent)}
    if not (out / "summary.csv").exists():
        subprocess.run(command, env=env, check=True, capture_output=True)
    return read_run(out)


def trial(folder):
    """Two identical runs, and the second again with one backend's cells rerun at half speed."""
    old, new = (run(folder / side, f"tape-xla,v1,sklearn,{SLOWED}", 1) for side in ("old", "new"))
    others = tuple(cell for cell in new.cells if cell.backend != SLOWED)
    return old, new, replace(new, cells=others + run(folder / "slow", SLOWED, 2).cells)


def main(folder):
    Process(target=neighbour, daemon=True).start()
    runs = [trial(folder / str(number)) for number in range(PAIRS)]
    alarms = sum(compare_runs([old], [new], 0.25).regression for old, new, _ in runs)
    timings = (compare_runs([old], [slow], 0.25).timings for old, _, slow in runs)
    caught = sum(any(t.change == "slower" and SLOWED in t.cell for t in ts) for ts in timings)
    print(f"false alarms: {alarms} of {PAIRS}; twice as slow, caught: {caught} of {PAIRS}")
    alike = grouped(
        (cell for old, new, _ in runs for cell in old.cells + new.cells), lambda c: c.id
    )
    for measure in ("warm", "first"):
        spreads = [statistics.stdev(Pair(measure, c, c).logs(c)) for c in alike.values()]
        print(
            f"{measure}: sd of the log time between runs {min(spreads):.2f} to {max(spreads):.2f}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

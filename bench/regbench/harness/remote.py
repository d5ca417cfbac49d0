"""What a run calls on each Dask worker."""

import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from regbench.harness.station import Station
from regbench.harness.task import Need, Survey, Task
from regbench.runs.records import Cell


@dataclass(frozen=True)
class Visit:
    """One run's use of the cluster."""

    client: str
    memory_limit: int | None


@dataclass(frozen=True)
class Call:
    """A call that Dask passes on whole, without searching its arguments for tasks."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __call__(self) -> Any:
        return self.function(*self.arguments)


_stations: dict[Visit, Station] = {}
_folders: dict[Visit, Path] = {}


def arrive(visit: Visit, needs: list[Need], has_gpu: bool) -> Survey:
    from distributed import get_worker

    worker = get_worker()
    if visit not in _stations:
        _stations[visit] = Station(visit.memory_limit)
        _folders[visit] = Path(worker.local_directory, f"regbench-{visit.client}")
        threading.Thread(target=_leave_with_client, args=(visit, worker), daemon=True).start()
    _folders[visit].mkdir(exist_ok=True)
    survey = _stations[visit].survey(needs)[0]
    reason = "no Dask worker that declares a GPU can run it: start one with --resources GPU=1"
    undeclared = {need: reason for need in needs if need.device.startswith("gpu") and not has_gpu}
    return replace(survey, refusals={**survey.refusals, **undeclared})


def receive(visit: Visit, name: str, offset: int, piece: bytes) -> None:
    with (_folders[visit] / name).open("r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(piece)


def run(visit: Visit, task: Task) -> Cell:
    return _stations[visit].run_one(replace(task, data=replace(task.data, scratch=_folders[visit])))


def leave(visit: Visit) -> None:
    if station := _stations.pop(visit, None):
        station.close()
        shutil.rmtree(_folders.pop(visit), ignore_errors=True)


def _leave_with_client(visit: Visit, worker: Any) -> None:
    """A run that is killed cannot say goodbye, so watch for its client to go."""
    from distributed.utils import sync

    while visit in _stations:
        time.sleep(2)
        try:
            events = sync(worker.loop, worker.scheduler.events, topic=visit.client)
            gone = any(event.get("action") == "remove-client" for _, event in events)
        except OSError:
            gone = True
        if gone:
            leave(visit)

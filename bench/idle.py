"""The CPU of looking at an unchanged table, against an idle optimize() on the same table.

The table is the fully indexed base table. All the CPU on the daemon's clock is divided by its
looks. A first run with debug logging counts those, and a second, without, is measured.

As a timer would make them: the daemon rescans a directory of copies every second, so the figure
includes finding the tables. optimize() is called in a tight loop, on a handle that stays open.

One by one: each look follows an event, 150 ms after the last, so that none collapse. That figure
includes the NATS server, and waking the process. optimize() is called at the same pace.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import tables
from bench.checks import require
from bench.keeper import Keeper
from bench.rival import Rival

PACE = 0.15
WARM_UP = 20
COPIES = 200


@dataclass
class Idle:
    """CPU seconds for one look or call."""

    look: float
    optimize: float
    event_and_look: float
    paced_optimize: float


def _cost(act: Callable[[], None], meter: Callable[[], float], count: int, pace: float) -> float:
    """Return how far a meter moves over so many acts, after a warm-up."""
    for repeats in WARM_UP, count:
        start = meter()
        for _ in range(repeats):
            act()
            time.sleep(pace)
    return meter() - start


def _look_in_a_rescan(binary: Path, table: Path, root: Path, seconds: int) -> float:
    for i in range(COPIES):
        tables.clone(table, root / f"{i}.lance")

    def over_the_window(keeper: Keeper, meter: Callable[[], float]) -> float:
        time.sleep(4 + (0.9 - time.time()) % 1)  # from between two rescans
        start = meter()
        time.sleep(seconds)
        moved = meter() - start
        require(not keeper.logged("step done"), "idle: lancekeeper wrote to a table")
        return moved

    with Keeper(binary, root, log_level="debug", rescan="@every 1s") as counter:
        looks = over_the_window(counter, lambda: counter.logged("looked"))
    require(looks == seconds * COPIES, f"idle: {seconds} rescans made {looks} looks")
    with Keeper(binary, root, rescan="@every 1s") as keeper:
        return over_the_window(keeper, keeper.daemon_cpu) / looks


def measure(binary: Path, scratch: Path, rows: int, count: int) -> Idle:
    path = tables.clone(tables.base(rows), scratch / "idle.lance")
    ledger = tables.Ledger(path)
    with Keeper(binary, path, log_level="debug") as counter:
        looks = int(_cost(counter.notify, lambda: counter.logged("looked"), count, PACE))
    require(0.9 * count <= looks <= count, f"idle: {count} events led to {looks} looks")
    with Keeper(binary, path) as keeper:
        look = _cost(keeper.notify, keeper.daemon_cpu, count, PACE) / looks
    require(not ledger.take(), "idle: lancekeeper wrote to the table")
    with Rival.optimize(path) as optimizer:
        paced = _cost(optimizer.upkeep, optimizer.cpu_so_far, count, PACE) / count
        tight = _cost(optimizer.upkeep, optimizer.cpu_so_far, count, 0) / count
    require(not ledger.take(), "idle: optimize() wrote to the table, so it was not idle")
    in_rescan = _look_in_a_rescan(binary, path, scratch / "idle-copies", count // 6)
    return Idle(in_rescan, tight, look, paced)

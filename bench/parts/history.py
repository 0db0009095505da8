"""A writer on a table that retains 50,000 versions, each with a data file of its own.

`lancedb` appends 500 ids a second, first in a write every 0.4 s and then in one every 20 s. The
cooldown is 4 s. A minute at the start is left out, in which the daemon reads the history once.
Each writer then has two minutes. CPU and memory are the daemon's alone. A table whose looks are
slow is looked at less often, and so gets fewer index updates.
"""

import time
from pathlib import Path

import pyarrow as pa

from bench import tables
from bench.checks import require
from bench.keeper import Keeper, pylance
from bench.targets import Line, megabytes
from bench.workload import ROUND_SECONDS, WRITE_ROWS, WRITE_SECONDS


def _append(path: Path, seconds: float, every: float) -> None:
    table = tables.open_table(path)
    first, rows = table.count_rows(), round(WRITE_ROWS * every / WRITE_SECONDS)
    start = time.monotonic()
    for write in range(round(seconds / every)):
        table.add(pa.table({"id": range(first + write * rows, first + (write + 1) * rows)}))
        time.sleep(max(0, start + (write + 1) * every - time.monotonic()))


def _measure(keeper: Keeper, path: Path, seconds: float, every: float) -> Line:
    cpu, earlier = keeper.daemon_cpu(), len(keeper.outcomes)
    _append(path, seconds, every)
    cpu = keeper.daemon_cpu() - cpu
    steps = keeper.outcomes[earlier:]
    updates = sum(step["action"] == "optimize_indices" for step in steps)
    require(updates > 0, "history: the index was never updated")
    require(all(step["outcome"] == "ok" for step in steps), "history: a step failed")
    measured = f"one in {seconds / updates:.1f} s, for {cpu / updates:.2f} s of CPU"
    return Line(f"history: index updates, a write every {every:g} s", measured)


def lines(binary: Path, scratch: Path, quick: bool) -> list[Line]:
    versions, seconds = (300, 24) if quick else (50_000, 120)
    path = scratch / "history.lance"
    pylance(binary, "aged", path, versions)
    with Keeper(binary, path, cooldown=f"{ROUND_SECONDS}s", watch=True) as keeper:
        _append(path, seconds / 2, WRITE_SECONDS)
        found = [_measure(keeper, path, seconds, every) for every in (WRITE_SECONDS, seconds / 6)]
        memory = megabytes(keeper.daemon_memory())
    return [*found, Line(f"history: peak memory with {versions:,} versions", memory)]

"""A steady writer on a table that retains 50,000 versions, each with a data file of its own.

`lancedb` appends 200 ids every 0.4 s, and the cooldown is 4 s. The first minute is left out, in
which the daemon reads the history once. The next two count the CPU of the daemon alone, and its
index updates. A table whose looks are slow is looked at less often, and so gets fewer.
"""

import time
from pathlib import Path

import pyarrow as pa

from bench import tables
from bench.checks import require
from bench.keeper import Keeper, pylance
from bench.targets import Line
from bench.workload import ROUND_SECONDS, WRITE_ROWS, WRITE_SECONDS


def _append(path: Path, seconds: float) -> None:
    table = tables.open_table(path)
    first = table.count_rows()
    start = time.monotonic()
    for write in range(round(seconds / WRITE_SECONDS)):
        ids = range(first + write * WRITE_ROWS, first + (write + 1) * WRITE_ROWS)
        table.add(pa.table({"id": ids}))
        time.sleep(max(0, start + (write + 1) * WRITE_SECONDS - time.monotonic()))


def lines(binary: Path, scratch: Path, quick: bool) -> list[Line]:
    versions, seconds = (200, 12) if quick else (50_000, 120)
    path = scratch / "history.lance"
    pylance(binary, "aged", path, versions)
    with Keeper(binary, path, cooldown=f"{ROUND_SECONDS}s", watch=True) as keeper:
        _append(path, seconds / 2)
        cpu, earlier = keeper.daemon_cpu(), len(keeper.outcomes)
        _append(path, seconds)
        cpu = keeper.daemon_cpu() - cpu
        steps = keeper.outcomes[earlier:]
    updates = sum(step["action"] == "optimize_indices" for step in steps)
    require(updates > 0, "history: the index was never updated")
    require(all(step["outcome"] == "ok" for step in steps), "history: a step failed")
    return [
        Line(f"{versions:,} versions: seconds between index updates", f"{seconds / updates:.1f}"),
        Line("the same: the daemon's CPU for each", f"{cpu / updates:.2f} s"),
    ]

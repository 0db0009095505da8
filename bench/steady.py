"""Shows that nothing grows without bound over many rounds.

The table is narrow: an integer id with a BTree, and a label with a bitmap index. Each round
appends, upserts and deletes 600 rows at random, so the live rows stay level while the table
turns over many times. The daemon then does its upkeep, and the table's figures are noted.
Retention is a count of versions and not a time, so it does not depend on the machine's speed.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from lancedb.index import Bitmap, BTree

from bench import tables
from bench.checks import progress, require
from bench.keeper import Keeper

BATCH = 600
LABELS = 16
FIGURES = ["segments", "fragments", "reuse_versions", "index_directories"]
RETENTION: dict[str, Any] = {
    "prune": {"keep": 0, "keep_versions": 20, "cooldown": 0, "allow_short_retention": True},
    "sweep": {"empty_after": 0, "cooldown": 0, "allow_short_retention": True},
}


@dataclass
class Steady:
    by_round: dict[str, list[int]]
    steps: dict[str, int]

    def maxima(self, figure: str) -> tuple[int, int]:
        values = self.by_round[figure]
        return max(values[: len(values) // 2]), max(values[len(values) // 2 :])


def measure(binary: Path, scratch: Path, rows: int, rounds: int) -> Steady:
    rng = np.random.default_rng(0)
    labels = np.zeros(rows + rounds * BATCH, dtype="i4")

    def relabel(ids: np.ndarray) -> pa.Table:
        labels[ids] = rng.integers(LABELS, size=len(ids))
        return pa.table({"id": ids, "label": labels[ids]})

    live, path = np.arange(rows), scratch / "steady.lance"
    table = tables.create(path, relabel(live))
    table.create_index("id", config=BTree())
    table.create_index("label", config=Bitmap())
    by_round: dict[str, list[int]] = {figure: [] for figure in FIGURES}
    with Keeper(binary, path, **RETENTION) as keeper:
        for number in range(rounds):
            slots = rng.choice(rows, 2 * BATCH, replace=False)
            changed, doomed = slots[:BATCH], slots[BATCH:]
            new = rows + number * BATCH + np.arange(BATCH)
            table.add(relabel(new))
            table.merge_insert("id").when_matched_update_all().execute(relabel(live[changed]))
            table.delete(f"id IN ({','.join(map(str, live[doomed]))})")
            live[doomed] = new
            keeper.upkeep()
            table.checkout_latest()
            now = {**keeper.summary, "index_directories": tables.index_directories(path)}
            require(now["rows"] == rows, f"steady: round {number} left {now['rows']} rows")
            for figure, values in by_round.items():
                values.append(now[figure])
            if (number + 1) % 100 == 0:
                progress(f"steady: round {number + 1} of {rounds}")
        keeper.stop()
        result = Steady(by_round, dict(Counter(step["action"] for step in keeper.outcomes)))

    require(all(result.maxima("reuse_versions")), "steady: a half had no deferred compaction")
    for action in "compact", "remap", "prune":
        require(result.steps.get(action, 0) >= 2, f"steady: {action} ran less than twice")
    for label in range(LABELS):
        found = table.search().where(f"label = {label}").limit(None).to_arrow()["id"].to_pylist()
        require(sorted(found) == sorted(live[labels[live] == label]), "steady: the bitmap is wrong")
    require(table.count_rows("id >= 0") == rows, "steady: the BTree lost rows")
    return result

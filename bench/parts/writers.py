"""Four writers that never pause, for five minutes, with the daemon and without.

The writers are the ones in torture/contention, on 60,000 rows. The daemon has a cooldown of 5 s.
Afterwards every version of the table is read, so the figures are the worst that it ever had.
The bound on fragments counts the writers' commits in the ten seconds before each version.
"""

import json
import statistics
import subprocess
import sys
from bisect import bisect_left
from pathlib import Path
from typing import Any

from bench.baselines import baseline
from bench.checks import progress, require
from bench.keeper import Keeper, pylance
from bench.run import ROOT
from bench.targets import Line, megabytes

KINDS = "upsert", "delete-then-add"
COOLDOWN = 5
SPARE_FRAGMENTS = 48
MOST_DELETED = 0.2


def contention(*args: object) -> str:
    command = [sys.executable, str(ROOT / "torture" / "contention"), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    require(done.returncode == 0, f"the writers broke: {done.stderr[-2000:]}")
    return done.stdout


def write(kind: str, table: Path | str, seconds: int) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(contention(kind, table, seconds))
    require(result["rows_right"], f"{table} does not hold the rows that were written")
    for failure in result["failures"]:
        progress(f"a write to {Path(table).name} failed {failure}")
    percentiles = statistics.quantiles(result["seconds"], n=100, method="inclusive")
    return result | {"p50": percentiles[49], "p99": percentiles[98], "max": max(result["seconds"])}


def without_daemon(kind: str, table: Path | str, seconds: int) -> dict[str, Any]:
    contention("create", table, 60_000)
    return write(kind, table, seconds)


def levels(binary: Path, name: str, table: Path) -> list[Line]:
    versions = json.loads(pylance(binary, "history", table))
    writes = [v["time"] for v in versions if not v["upkeep"]]

    def allowed(version: dict[str, Any]) -> int:
        recent = bisect_left(writes, version["time"] + 1e-6)
        return recent - bisect_left(writes, version["time"] - 2 * COOLDOWN) + SPARE_FRAGMENTS

    worst = max(versions, key=lambda v: v["fragments"] - allowed(v))
    most = max(v["fragments"] for v in versions)
    deleted = max(v["deleted_share"] for v in versions)
    copies = sum(v["reuse_bytes"] for v in versions if not v["upkeep"])
    return [
        Line(
            f"{name}: fragments",
            f"{most} at most; nearest the bound, {worst['fragments']} of {allowed(worst)}",
            "two cooldowns' commits + 48",
            worst["fragments"] <= allowed(worst),
        ),
        Line("the same: deleted rows", f"{deleted:.1%} at most", "20%", deleted <= MOST_DELETED),
        Line("  the reuse index in the writers' manifests", megabytes(copies)),
    ]


def lost(figures: list[dict[str, Any]]) -> Line:
    def total(name: str) -> int:
        return sum(step.get(name, 0) for step in figures)

    share = total("bytes_lost") / total("bytes_written")
    measured = f"{share:.1%} of {total('bytes_written') / 1e6:,.0f} MB"
    return Line("the same: bytes of lost rewrites", measured, "under 5%", share < 0.05)


def cost_to_writers(ours: dict[str, Any], theirs: dict[str, Any]) -> list[Line]:
    def both(figure: str) -> str:
        return f"{ours[figure] * 1e3:,.0f} ms with, {theirs[figure] * 1e3:,.0f} ms without"

    a, b = len(ours["failures"]), len(theirs["failures"])
    failed = f"{a} of {len(ours['seconds']):,} with, {b} of {len(theirs['seconds']):,} without"
    return [
        Line("the same: failed writes", failed, "no more", a <= b),
        Line("the same: p99 commit time", both("p99"), "no more", ours["p99"] <= theirs["p99"]),
        Line("  p50", both("p50")),
        Line("  longest", both("max")),
    ]


def _compare(binary: Path, scratch: Path, kind: str, seconds: int) -> list[Line]:
    alone, kept = (scratch / f"writers-{kind}-{arm}.lance" for arm in ("alone", "kept"))
    theirs = baseline(f"writers-{kind}", lambda: without_daemon(kind, alone, seconds))
    name = f"writers, {kind}"
    progress(f"{name}: with the daemon")
    contention("create", kept, 60_000)
    with Keeper(binary, kept, cooldown=f"{COOLDOWN}s", watch=True) as keeper:
        ours = write(kind, kept, seconds)
        keeper.upkeep()
    figures = [step.get("figures", {}) for step in keeper.outcomes]
    return [*levels(binary, name, kept), lost(figures), *cost_to_writers(ours, theirs)]


def lines(binary: Path, scratch: Path, quick: bool) -> list[Line]:
    return [x for kind in KINDS for x in _compare(binary, scratch, kind, 15 if quick else 300)]

"""Runs one workload on several arms at once, in real time.

Every arm starts from the same table and has a writer of its own, which makes the same write
every 0.4 s. Upkeep runs beside it: the daemon with a cooldown of 4 s, the rivals every 4 s. A
reader queries all arms in turn throughout, and a fresh rebuild of the rows as they are half way.

All upkeep keeps seven days of versions. So what it wrote is the growth of the table's directory,
less the files of the writer's commits, plus the lost output that the daemon says it has removed.
The copies of the reuse index in the writer's manifests count as upkeep's.

What is owed at the end is found alike for every arm. It gets one more round of its own upkeep.
Then lancekeeper's commands force every merge of eight fragments, every reclaim and every remap.
Their CPU counts too. Each byte of deleted rows that is left owes the nine bytes that its reclaim
will write. Each row that is left in a fragment of under eight rounds owes one more rewrite, and its
share of the indices one merge and one remap.
"""

import contextlib
import json
import resource
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench import queries, tables
from bench.checks import progress, require
from bench.keeper import Keeper, pylance
from bench.rival import Rival
from bench.workload import ROUND_SECONDS, WRITE_ROWS, WRITE_SECONDS, Workload
from bench.writer import Writer, apply

OPTIMIZE, SCRIPT, KEEPER, FRESH = "optimize()", "best script", "lancekeeper", "fresh rebuild"
# A reclaim at 10% of deleted rows rewrites the other 90%.
RECLAIM_FACTOR = 9
MERGED_ROWS = 8 * round(ROUND_SECONDS / WRITE_SECONDS) * WRITE_ROWS


@dataclass
class Figures:
    """What was measured on one arm. Sizes are in bytes."""

    writer_bytes: int = 0
    failed_writes: int = 0
    # The size of the written rows in a table without upkeep.
    rows_bytes: int = 0
    run_bytes: int = 0
    owed_bytes: int = 0
    # Running totals, each with its second.
    bytes_over_time: list[tuple[float, int]] = field(default_factory=list)
    cpu_seconds: float = 0
    owed_cpu_seconds: float = 0
    peak_memory: int = 0
    fragments: int = 0
    segments: int = 0
    failed_rounds: int = 0
    # Milliseconds by kind of query, and for the fresh rebuild that took turns with this arm.
    p50: dict[str, float] = field(default_factory=dict)
    fresh_p50: dict[str, float] = field(default_factory=dict)
    # The p50 of the fresh rebuild after a single write, over that before.
    one_write_slowdown: float = 0
    p50_over_time: list[tuple[float, float]] = field(default_factory=list)
    recall_by_query: list[float] = field(default_factory=list)
    steps: list[dict[str, Any]] = field(default_factory=list)

    @property
    def upkeep_bytes(self) -> int:
        return self.run_bytes + self.owed_bytes


class _Arm:
    def __init__(self, path: Path, upkeep: Keeper | Rival, writer: Writer) -> None:
        self.path = path
        self.upkeep = upkeep
        self.writer = writer
        self.table = tables.open_table(path)
        self.size_at_start = tables.size(path)
        self.version_at_start = self.table.version
        self.figures = Figures()
        # Each has a time, and what the writer and upkeep had written by then.
        self.samples: list[tuple[float, int]] = []

    def grown(self) -> int:
        return tables.size(self.path) - self.size_at_start + self.upkeep.bytes_removed()

    def note_writes(self, binary: Path) -> None:
        writes = json.loads(pylance(binary, "writes", self.path, self.version_at_start))
        self.figures.writer_bytes = sum(size for _, size in writes)
        for at, grown in self.samples:
            by_writer = sum(size for committed, size in writes if committed <= at)
            self.figures.bytes_over_time.append((at - self.samples[0][0], grown - by_writer))

    def finish(self, binary: Path, auditor: Keeper, base: Path) -> None:
        f = self.figures
        grown_in_run = self.grown()
        f.fragments = tables.fragments(self.table)
        indices = [self.table.index_stats(index.name) for index in self.table.list_indices()]
        require(len(indices) == 3, f"{self.path} has {len(indices)} indices, not 3")
        f.segments = max(index.num_indices for index in indices)
        self.upkeep.upkeep()
        f.peak_memory = self.upkeep.peak_memory
        f.cpu_seconds = self.upkeep.stop()
        f.steps = self.upkeep.outcomes
        f.failed_rounds = sum(step["outcome"] != "ok" for step in f.steps)
        f.failed_writes = self.writer.failures
        cpu = _children_cpu()
        auditor.command("optimize-indices", str(self.path))
        auditor.command("compact", str(self.path), "--min-small-fragments=8", "--deleted-ratio=0.1")
        auditor.command("remap", str(self.path))
        f.owed_cpu_seconds = _children_cpu() - cpu
        f.cpu_seconds += f.owed_cpu_seconds
        f.owed_bytes = self.grown() - grown_in_run + self.still_owed(binary, auditor, base)
        self.note_writes(binary)
        f.run_bytes = grown_in_run - f.writer_bytes

    def still_owed(self, binary: Path, auditor: Keeper, base: Path) -> int:
        left = auditor.command("inspect", str(self.path))
        require(left["unindexed_rows"] == 0, f"{self.path} has unindexed rows")
        row_bytes = left["bytes"] / (left["rows"] + left["deleted_rows"])
        fragments = json.loads(pylance(binary, "fragment_rows", self.path))
        unmerged = sum(rows for rows in fragments if rows < min(MERGED_ROWS, max(fragments)))
        index_share = tables.size(base / "_indices") / tables.size(base / "data")
        rows = RECLAIM_FACTOR * left["deleted_rows"] + unmerged * (1 + 2 * index_share)
        return int(rows * row_bytes)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def one_write_slowdown(scratch: Path, load: Workload) -> float:
    """No upkeep with a cooldown leaves a busy table with less than one write unindexed."""
    source = tables.fresh(load)
    written = tables.open_table(tables.clone(source, scratch / f"{load.kind}-one-write.lance"))
    apply(written, load.kind, load.write(load.writes // 2))
    reader = queries.Reader({FRESH: tables.open_table(source), "written": written}, load)
    turns = 3 * queries.QUESTIONS
    for turn in range(3 * turns):
        reader.ask(turn, pause=0)
    # The first turns fill the caches.
    return reader.p50("written", turns)["mean"] / reader.p50(FRESH, turns)["mean"]


def run(binary: Path, scratch: Path, load: Workload, names: list[str]) -> dict[str, Figures]:
    base = tables.base(load.rows)
    fresh = tables.open_table(tables.fresh(load))
    with contextlib.ExitStack() as running:
        arms = {}
        auditors = {}
        for name in names:
            path = scratch / f"{load.kind}-{name.strip('()').replace(' ', '-')}.lance"
            tables.clone(base, path)
            keeper = auditors[name] = Keeper(binary, path, cooldown=f"{ROUND_SECONDS}s", watch=True)
            upkeep: Keeper | Rival
            if name == KEEPER:
                upkeep = running.enter_context(keeper)
            else:
                rival = Rival.script(binary, path) if name == SCRIPT else Rival.optimize(path)
                upkeep = running.enter_context(rival)
            arms[name] = _Arm(path, upkeep, running.enter_context(Writer(path, load)))
        reader = queries.Reader({FRESH: fresh} | {n: arm.table for n, arm in arms.items()}, load)
        _watch(arms, reader, load)
        for name, arm in arms.items():
            progress(f"{load.kind}: finding what {name} owes")
            arm.finish(binary, auditors[name], base)
            arm.figures.p50 = reader.p50(name)
            arm.figures.fresh_p50 = reader.p50(FRESH)
            arm.figures.p50_over_time = reader.against(name, FRESH)
            arm.figures.rows_bytes = tables.rows_bytes(base, load)
    progress(f"{load.kind}: checking rows and recall")
    ended = {name: arm.table for name, arm in arms.items() if not arm.writer.failures}
    queries.require_rows(ended, load)
    for name, arm in arms.items():
        arm.figures.recall_by_query = queries.recall(arms[name].table)
    return {name: arm.figures for name, arm in arms.items()}


def _watch(arms: dict[str, _Arm], reader: queries.Reader, load: Workload) -> None:
    start = time.monotonic()
    for arm in arms.values():
        arm.writer.start()
        if isinstance(arm.upkeep, Rival):
            arm.upkeep.start()
    for turn in range(1_000_000):
        if all(arm.writer.done() for arm in arms.values()):
            return
        seconds = time.monotonic() - start
        reader.ask(seconds)
        if turn % 100 == 0:
            for arm in arms.values():
                arm.samples.append((time.time(), arm.grown()))
                arm.upkeep.note_memory()
        if turn % 500 == 0:
            sizes = (f"{name} grew {arm.grown() / 1e6:,.0f} MB" for name, arm in arms.items())
            progress(f"{load.kind}, {seconds:.0f} s: {', '.join(sizes)}")

"""An application that makes random writes to tables with random indices, on any release of pylance.

Each table has a twin that gets the same writes and no upkeep, but fresh indices after each round.
What the twin gets wrong too is the release's own fault, and ends that table's history.
The argument is the first table's seed.
"""

import sys
import time
from pathlib import Path
from random import Random
from typing import Any

import lance
from history_model import MAJOR
from history_writes import INDICES, OTHER_WRITES, ROW_WRITES, Write, Writer, build
from protocol import Step, serve

TABLES = 10
RACED_ROUNDS = 8
TRIES = 10
FORMATS = ["2.0", "2.1", "2.2"] if MAJOR >= 4 else ["2.0", "2.1"]
# The first release that fails an index commit of ours which the write has overtaken.
OVERTAKE_BEFORE = {"upsert_some_columns": 12, "drop_column": 15, "cast_column": 15}
MEND_SECONDS = 3
WEIGHTS = ROW_WRITES | OTHER_WRITES


def by_chance(error: BaseException) -> bool:
    """Lance 0.39 and 1 fail some vector builds on small tables, with upkeep or without."""
    return MAJOR <= 1 and "Cannot interleave zero RecordBatches" in str(error)


def persist(write: Write, table: Any, tries: int) -> None:
    """After a conflict, Lance itself repeats only the writes of rows."""
    for _ in range(tries - 1):
        try:
            return write(table)
        except (OSError, RuntimeError) as error:
            if "conflict" not in str(error).lower():
                raise
        table = lance.dataset(table.uri)
    return write(table)


def lineage(path: str) -> Any:
    """Gives each row's stable id, and the versions that made it and last changed it."""
    columns = ["id", "_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
    return lance.dataset(path).to_table(columns=columns).sort_by("id")


class History:
    def __init__(self, root: Path, seed: int) -> None:
        self.random = Random(seed)
        stable = self.random.random() < 0.3 and MAJOR >= 7
        self.writer = Writer(self.random, stable)
        self.kept, self.twin = (str(root / side / f"{seed}.lance") for side in ("tables", "twins"))
        self.told = [f"table {seed}, with stable row ids" if stable else f"table {seed}"]
        self.fault = ""
        self.ended = False
        self.lineage: Any = None
        self.mended_by = 0.0
        rows = self.writer.batch(self.writer.new_ids(300))
        layout = {"max_rows_per_file": 100, "data_storage_version": self.random.choice(FORMATS)}
        self.told.append(f"format {layout['data_storage_version']}")
        self.handles = {
            path: lance.write_dataset(rows, path, enable_stable_row_ids=stable, **layout)
            for path in (self.kept, self.twin)
        }
        for column in INDICES:
            if self.random.random() < 0.7:
                self.apply(self.writer.index(column), stale=False)

    def apply(self, write: Write, stale: bool, tries: int = TRIES) -> None:
        for path in self.twin, self.kept:
            try:
                persist(write, self.handles[path] if stale else lance.dataset(path), tries)
            except BaseException as error:  # a Rust panic is not an Exception
                own = path == self.twin or by_chance(error)
                self.end("" if own else f"it fails: {error}")
                return
            self.handles[path] = lance.dataset(path)
        if self.writer.stable:
            self.lineage = lineage(self.kept)

    def end(self, fault: str) -> None:
        self.ended = True
        if fault:
            self.fault = f"{', '.join(self.told)}: {fault}; it has {self.writer.model.indices}"

    def judge(self) -> None:
        fault = "" if self.ended else self.lasting_fault()
        if fault:
            self.end("" if self.writer.model.fault(self.twin) else fault)
        if self.writer.stable and not self.ended and lineage(self.kept) != self.lineage:
            self.end("the ids or the versions of its rows have changed without a write")

    def lasting_fault(self) -> str:
        """Waits out the one instant in which docs/safety.md says that a query can go wrong."""
        fault = self.writer.model.fault(self.kept)
        while fault and time.monotonic() < self.mended_by:
            time.sleep(0.05)
            fault = self.writer.model.fault(self.kept)
        return fault

    def write(self) -> None:
        count = self.random.randint(1, 4)
        for name in self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count):
            if self.ended:
                return
            stale = name in ROW_WRITES and self.random.random() < 0.5
            self.told.append(f"stale {name}" if stale else name)
            self.apply(getattr(self.writer, name)(), stale, 1 if name in ROW_WRITES else TRIES)
            if OVERTAKE_BEFORE.get(name, 0) > MAJOR:
                self.mended_by = time.monotonic() + MEND_SECONDS
            self.judge()

    def after_upkeep(self) -> None:
        self.told.append("UPKEEP")
        self.judge()
        for column, kind in self.writer.model.indices.items():
            try:
                build(lance.dataset(self.twin), column, kind)
            except RuntimeError as error:
                if not by_chance(error):
                    raise
                self.ended = True
        self.handles[self.twin] = lance.dataset(self.twin)

    def race(self) -> None:
        """Leaves upkeep no time to finish between the writes."""
        for _ in range(RACED_ROUNDS):
            self.write()
            if not self.ended:
                self.after_upkeep()


histories: list[History] = []


def run(step: Step) -> list[str]:
    """Returns the faults that the step has shown, or for "going" the tables that are."""
    going = [history for history in histories if not history.ended]
    if step["op"] == "create":
        histories.extend(History(Path(step["dir"]), int(sys.argv[1]) + n) for n in range(TABLES))
    if step["op"] == "going":
        return [history.kept for history in going]
    for history in going:
        getattr(history, step["op"])()
    return [history.fault for history in going if history.fault]


serve(run)

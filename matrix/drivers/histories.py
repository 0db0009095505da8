"""An application that makes random writes to tables with random indices, on any release of pylance.

Each table has a twin that gets the same writes and no upkeep, but fresh indices after each round.
What the twin gets wrong too is the release's own fault, and ends that table's history.
The argument is the first table's seed.
"""

import sys
from pathlib import Path
from random import Random

import lance
from history_model import MAJOR
from history_writes import INDICES, OTHER_WRITES, ROW_WRITES, Write, Writer, build
from protocol import Step, serve

TABLES = 10
WEIGHTS = ROW_WRITES | OTHER_WRITES


def by_chance(error: BaseException) -> bool:
    """Lance 1 fails one vector build in three on some small tables, with upkeep or without."""
    return MAJOR == 1 and "Cannot interleave zero RecordBatches" in str(error)


class History:
    def __init__(self, root: Path, seed: int) -> None:
        self.random = Random(seed)
        stable = self.random.random() < 0.3 and MAJOR >= 7
        self.writer = Writer(self.random, stable)
        self.kept, self.twin = (str(root / side / f"{seed}.lance") for side in ("tables", "twins"))
        self.told = [f"table {seed}, with stable row ids" if stable else f"table {seed}"]
        self.fault = ""
        self.ended = False
        rows = self.writer.batch(self.writer.new_ids(300))
        self.handles = {
            path: lance.write_dataset(
                rows, path, max_rows_per_file=100, enable_stable_row_ids=stable
            )
            for path in (self.kept, self.twin)
        }
        for column in INDICES:
            if self.random.random() < 0.7:
                self.apply(self.writer.index(column), stale=False)

    def apply(self, write: Write, stale: bool) -> None:
        for path in self.twin, self.kept:
            try:
                write(self.handles[path] if stale else lance.dataset(path))
            except BaseException as error:  # a Rust panic is not an Exception
                own = path == self.twin or by_chance(error)
                self.end("" if own else f"it fails: {error}")
                return
            self.handles[path] = lance.dataset(path)

    def end(self, fault: str) -> None:
        self.ended = True
        if fault:
            self.fault = f"{', '.join(self.told)}: {fault}; it has {self.writer.model.indices}"

    def judge(self) -> None:
        fault = "" if self.ended else self.writer.model.fault(self.kept)
        if fault:
            self.end("" if self.writer.model.fault(self.twin) else fault)

    def write(self) -> None:
        count = self.random.randint(1, 4)
        for name in self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count):
            if self.ended:
                return
            stale = name in ROW_WRITES and self.random.random() < 0.5
            self.told.append(f"stale {name}" if stale else name)
            self.apply(getattr(self.writer, name)(), stale)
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

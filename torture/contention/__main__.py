"""Four LanceDB writers that change random rows of the same table, and never pause.

`create TABLE ROWS` makes the table. `upsert TABLE SECONDS` and `delete-then-add TABLE SECONDS`
write for so long, check the rows, and print the failures and each change's seconds as JSON.
`replace-own` is like the latter, but each writer empties its last fragment, so none pile up.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from random import Random
from typing import Any

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import FTS, BTree

WRITERS = 4
BATCH = 20
FLOATS = 128


def rows(ids: list[int], revision: int) -> pa.Table:
    floats = np.random.default_rng([revision, ids[0]]).random(len(ids) * FLOATS, np.float32)
    return pa.table(
        {
            "id": ids,
            "revision": [revision] * len(ids),
            "text": [f"w{id % 97} r{revision} common" for id in ids],
            "vector": pa.FixedSizeListArray.from_arrays(pa.array(floats), FLOATS),
        }
    )


def open_table(path: str) -> Any:
    connection = lancedb.connect(os.path.dirname(path), read_consistency_interval=timedelta(0))
    return connection.open_table(Path(path).stem)


def create(path: str, count: int) -> None:
    connection = lancedb.connect(os.path.dirname(path))
    table = connection.create_table(Path(path).stem, rows(list(range(count)), 0))
    table.create_index("id", config=BTree())
    table.create_index("text", config=FTS())


class Writer:
    """Owns the ids of one remainder, so the writers share fragments and no rows."""

    def __init__(self, path: str, number: int) -> None:
        self.table, self.random = open_table(path), Random(number)
        self.ids = range(number, self.table.count_rows(), WRITERS)
        self.revisions = dict.fromkeys(self.ids, 0)
        self.seconds: list[float] = []
        self.failures: list[str] = []
        self.last_began = 0.0

    def run(self, kind: str, end: float) -> None:
        while time.monotonic() < end:
            revision = len(self.seconds) + 1
            ids, start = self.random.sample(self.ids, BATCH), time.perf_counter()
            self.last_began = time.time()
            try:
                self.change(kind, ids, revision)
            except (OSError, RuntimeError, ValueError) as error:
                self.failures.append(f"after {time.perf_counter() - start:.1f} s: {error}")
            self.seconds.append(time.perf_counter() - start)

    def change(self, kind: str, ids: list[int], revision: int) -> None:
        if kind == "upsert":
            merge = self.table.merge_insert("id").when_matched_update_all()
            merge.when_not_matched_insert_all().execute(rows(ids, revision))
        elif kind == "replace-own":
            # The other two keep the writers meeting in the first fragment.
            others, ids = ids[:2], list(self.ids[:BATCH])
            self.delete(others + ids)
            self.table.add(rows(ids, revision))
        else:
            self.delete(ids)
            self.table.add(rows(ids, revision))
        self.revisions |= dict.fromkeys(ids, revision)

    def delete(self, ids: list[int]) -> None:
        self.table.delete(f"id IN ({', '.join(map(str, ids))})")
        for id in ids:
            self.revisions.pop(id, None)


def contend(path: str, kind: str, seconds: float) -> dict[str, Any]:
    writers = [Writer(path, number) for number in range(WRITERS)]
    end = time.monotonic() + seconds
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(lambda writer: writer.run(kind, end), writers))
    found = open_table(path).search().select(["id", "revision"]).limit(None).to_arrow()
    pairs = zip(found["id"].to_pylist(), found["revision"].to_pylist(), strict=True)
    return {
        "rows_right": sorted(pairs) == sorted(x for w in writers for x in w.revisions.items()),
        "last_began": max(writer.last_began for writer in writers),
        "failures": [failure for writer in writers for failure in writer.failures],
        "seconds": [seconds for writer in writers for seconds in writer.seconds],
    }


if sys.argv[1] == "create":
    create(sys.argv[2], int(sys.argv[3]))
else:
    print(json.dumps(contend(sys.argv[2], sys.argv[1], float(sys.argv[3]))), flush=True)
os._exit(0)  # an orderly exit can abort in Lance's threads

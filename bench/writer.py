"""The application: a lancedb process that makes a workload's writes at a steady pace."""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench import tables
from bench.checks import require
from bench.workload import WRITE_SECONDS, Workload


class Writer:
    """Use it as a context manager."""

    def __init__(self, table: Path, load: Workload) -> None:
        self._result = table.with_suffix(".writes")
        command = [sys.executable, "-B", "-m", __name__, str(table), json.dumps(asdict(load))]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout
        require(self._process.stdout.readline(), "the writer did not start")

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def start(self) -> None:
        assert self._process.stdin
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()

    def done(self) -> bool:
        require(self._process.poll() is None, "the writer died; its error is above")
        return self._result.exists()

    @property
    def failures(self) -> int:
        return int(self._result.read_text())


def apply(table: Any, kind: str, rows: pa.Table) -> None:
    if kind == "append":
        table.add(rows)
    else:
        merge = table.merge_insert("id").when_matched_update_all()
        merge.when_not_matched_insert_all().execute(rows)


def _write(path: Path, load: Workload) -> None:
    table = tables.open_table(path)
    batches = [load.write(n) for n in range(load.writes)]
    print(flush=True)
    sys.stdin.readline()
    start = time.monotonic()
    failures = 0
    for n, rows in enumerate(batches):
        time.sleep(max(start + n * WRITE_SECONDS - time.monotonic(), 0))
        try:
            apply(table, load.kind, rows)
        except (OSError, RuntimeError):
            failures += 1
    path.with_suffix(".writes").write_text(str(failures))
    sys.stdin.readline()


if __name__ == "__main__":
    _write(Path(sys.argv[1]), Workload(**json.loads(sys.argv[2])))
    os._exit(0)  # an orderly exit can abort in Lance's threads

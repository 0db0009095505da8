"""lancedb's optimize() with seven days' retention, in a process of its own.

Only the CPU of the calls counts: not start-up, imports or opening the table, though
lancekeeper pays for all of those. The process keeps its caches from call to call.
"""

import os
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import lancedb

from bench.checks import require
from bench.keeper import peak_memory


class Optimizer:
    """Calls optimize() on one table when asked. Use it as a context manager."""

    def __init__(self, table: Path) -> None:
        command = [sys.executable, "-m", __name__, str(table)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._cpu = 0.0
        self.peak_memory = 0

    def __enter__(self) -> "Optimizer":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def upkeep(self) -> None:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        requests.write(b"\n")
        requests.flush()
        reply = replies.readline()
        require(reply, "optimize() failed; its error is above")
        self._cpu += float(reply)
        self.peak_memory = peak_memory(self._process.pid)

    def cpu_so_far(self) -> float:
        return self._cpu


def _serve(path: Path) -> None:
    table = lancedb.connect(path.parent).open_table(path.stem)
    for _ in sys.stdin:
        table.checkout_latest()
        start = time.process_time()
        table.optimize(cleanup_older_than=timedelta(days=7))
        print(time.process_time() - start, flush=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
    os._exit(0)  # an orderly exit can abort in Lance's threads

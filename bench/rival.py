"""Upkeep on a timer, in a process of its own. The programs are in rivals/.

Only the CPU of its rounds counts: not start-up, imports or opening the table, though
lancekeeper pays for all of those. The process keeps its caches from round to round.
"""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from bench.checks import require
from bench.keeper import engine_python, peak_memory
from bench.workload import ROUND_SECONDS

PROGRAMS = Path(__file__).parent / "rivals"


class Rival:
    """Use it as a context manager."""

    def __init__(self, python: str, program: str, table: Path) -> None:
        command = [python, "-B", str(PROGRAMS / program), str(table)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._stopping = threading.Event()
        self._timer = threading.Thread(target=self._tick, daemon=True)
        self.outcomes: list[dict[str, Any]] = []
        self.peak_memory = 0

    @classmethod
    def optimize(cls, table: Path) -> "Rival":
        return cls(sys.executable, "optimize.py", table)

    @classmethod
    def script(cls, binary: Path, table: Path) -> "Rival":
        return cls(engine_python(binary), "script.py", table)

    def __enter__(self) -> "Rival":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._process.kill()
        self._process.wait()

    def start(self) -> None:
        self._timer.start()

    def _tick(self) -> None:
        """A round that overruns is followed by the next at once."""
        took = 0.0
        while not self._stopping.wait(max(ROUND_SECONDS - took, 0)):
            start = time.monotonic()
            self._round()
            took = time.monotonic() - start

    def upkeep(self) -> None:
        """Stop the timer, and make one more round."""
        self._stopping.set()
        if self._timer.is_alive():
            self._timer.join()
        self._round()
        require(self.outcomes[-1]["outcome"] == "ok", f"a round failed: {self.outcomes[-1]}")

    def _round(self) -> None:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        requests.write(b"\n")
        requests.flush()
        reply = replies.readline()
        require(reply, "the rival died; its error is above")
        self.outcomes.append(json.loads(reply))
        self.note_memory()

    def note_memory(self) -> None:
        self.peak_memory = peak_memory(self._process.pid)

    def bytes_removed(self) -> int:
        return 0

    def cpu_so_far(self) -> float:
        return sum(outcome["cpu"] for outcome in self.outcomes)

    def stop(self) -> float:
        return self.cpu_so_far()

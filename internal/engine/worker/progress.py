"""Tells the daemon how far the current job has come."""

import threading
from collections.abc import Callable

from .table import Result

# Set to write to the daemon's socket. On a Ray node nobody listens.
send: Callable[[Result], None] = lambda _: None  # noqa: E731


class Meter:
    """Adds up the progress of a stage's tasks, which may run on several threads."""

    def __init__(self, stage: str, tasks: int = 1) -> None:
        self._stage = stage
        self._done = [0.0] * tasks
        self._lock = threading.Lock()
        self._percent = 0
        send({"progress": {"stage": stage, "done": 0}})

    def advance(self, task: int, done: float) -> None:
        with self._lock:
            self._done[task] = max(self._done[task], min(done, 1))
            percent = int(100 * sum(self._done) / len(self._done))
            if percent > self._percent:
                self._percent = percent
                send({"progress": {"stage": self._stage, "done": percent / 100}})

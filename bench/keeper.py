"""The real lancekeeper daemon.

The policy is the built-in one plus `oldest_client` and a cooldown. It also has
`stale_handles: false`, since the table's indices are new, and would otherwise hold back compaction
for a day. The daemon hears of commits from the filesystem, or only by events on its embedded NATS
server.

CPU is the rusage of the daemon and the workers it reaped, from start to exit, so it includes
start-up and Python's imports. Peak memory is the sum of the daemon's and the worker's peaks.
The `plan` calls that tell when a pass is over are not upkeep, and are not counted.
"""

import contextlib
import ctypes
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from bench import nats
from bench.checks import require

# The Lance release in the lancedb that writes the tables.
CLIENT = {"0.34.0": "8", "0.42.1": "15"}[version("lancedb")]


def peak_memory(pid: int) -> int:
    """Read VmHWM. ru_maxrss will not do: a child inherits it from this large process."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) * 1024
    return 0


def write_policy(table: Path, defaults: dict[str, Any], **top: Any) -> Path:
    """Write a policy beside a table, with a state directory of its own. JSON is YAML."""
    path = table.with_suffix(".yaml")
    policy = {"state_dir": str(table.with_suffix(".state")), "listen": "off", **top}
    path.write_text(json.dumps({**policy, "defaults": defaults, "tables": [{"path": str(table)}]}))
    return path


def engine_python(binary: Path) -> str:
    return json.loads(subprocess.check_output([binary, "engine", "info", "--json"]))["python"]


def pylance(binary: Path, job: str, *args: object) -> str:
    """Run a job with the engine's own pylance."""
    python = engine_python(binary)
    script = Path(__file__).parent / "parts" / "_pylance_jobs.py"
    return subprocess.check_output([python, "-I", script, job, *map(str, args)], text=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Keeper:
    """A running daemon on one table. Use it as a context manager."""

    def __init__(
        self,
        binary: Path,
        table: Path,
        log_level: str = "info",
        rescan: str = "off",
        watch: bool = False,
        **rules: Any,
    ) -> None:
        self._binary, self._table, self._port = binary, table, free_port()
        server = {"url": f"nats://127.0.0.1:{self._port}", "embedded": True}
        self._policy = write_policy(
            table,
            {"oldest_client": CLIENT, "stale_handles": False, "cooldown": 0, **rules},
            triggers={"filesystem": watch, "rescan": rescan, "nats": server},
        )
        self._log, self._log_level = table.with_suffix(".log"), log_level
        self.peak_memory = 0
        # The table's figures, as of the last upkeep.
        self.summary: dict[str, int] = {}

    def __enter__(self) -> "Keeper":
        command = [str(self._binary), "run", "--config", str(self._policy), "--log-format=json"]
        with self._log.open("w") as log:
            self._daemon = subprocess.Popen([*command, "--log-level", self._log_level], stderr=log)
        try:
            self._wait(lambda: self.logged("ready") > 0, "start")
            self._nats = nats.Client(self._port)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._daemon.kill()
        self._daemon.wait()

    @property
    def outcomes(self) -> list[dict[str, Any]]:
        return self._nats.outcomes

    def logged(self, message: str) -> int:
        return self._log.read_text().count(f'"{message}"')

    def command(self, *args: str) -> Any:
        command = [str(self._binary), *args, "--json", "--config", str(self._policy)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        require(done.returncode == 0, f"lancekeeper {args[0]} failed: {done.stderr}{done.stdout}")
        return json.loads(done.stdout)

    def notify(self) -> None:
        self._nats.commit(str(self._table))

    def upkeep(self) -> None:
        """Send one event, and return once nothing more is due."""
        self._nats.heard.clear()
        self.notify()
        self._wait(self._settled, "settle")
        require("below min_free" not in self._log.read_text(), "the disk is full; make room on it")
        for outcome in self.outcomes:
            ended_well = outcome["outcome"] in ("ok", "conflict")
            require(ended_well, f"a step failed: {outcome}; see {self._log}")
        self.note_memory()

    def note_memory(self) -> None:
        with contextlib.suppress(OSError):  # a worker may just have ended
            now = sum(peak_memory(process.pid) for process in self._family())
            self.peak_memory = max(self.peak_memory, now)

    def bytes_removed(self) -> int:
        """The output of lost and repeated tries."""
        return sum(step.get("figures", {}).get("bytes_removed", 0) for step in self.outcomes)

    def _settled(self) -> bool:
        self._nats.heard.wait(0.5)
        self._wait(lambda: not self._in_pass(), "finish its pass")
        self._nats.heard.clear()
        report = self.command("plan")["tables"][0]
        self.summary = report["table"]
        due = any(step["run"] or step.get("waiting") for step in report["steps"])
        return not (due or self._in_pass() or self._nats.heard.is_set())

    def _in_pass(self) -> bool:
        """Look for the pass's flock. Trying to take it could turn the daemon away."""
        stat = (self._table / "_versions").stat()
        inode = f" {os.major(stat.st_dev):02x}:{os.minor(stat.st_dev):02x}:{stat.st_ino} "
        locks = Path("/proc/locks").read_text().splitlines()
        # Overlay filesystems report another device there.
        held = f" {self._daemon.pid} "
        return any(inode in x or (held in x and f":{stat.st_ino} " in x) for x in locks)

    def _wait(self, done: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + 600
        while not done():
            require(self._daemon.poll() is None, f"the daemon exited; see {self._log}")
            require(time.monotonic() < deadline, f"the daemon did not {what}; see {self._log}")
            time.sleep(0.01)

    def _family(self) -> list[psutil.Process]:
        daemon = psutil.Process(self._daemon.pid)
        return [daemon, *daemon.children(recursive=True)]

    def cpu_so_far(self) -> float:
        """Daemon and workers, to the kernel's tick."""
        return sum(sum(process.cpu_times()[:4]) for process in self._family())

    def daemon_cpu(self) -> float:
        """The daemon alone, to the nanosecond."""
        clock = ctypes.c_int()
        failed = ctypes.CDLL(None).clock_getcpuclockid(self._daemon.pid, ctypes.byref(clock))
        require(not failed, "the daemon's CPU clock cannot be read")
        return time.clock_gettime(clock.value)

    def daemon_memory(self) -> int:
        return peak_memory(self._daemon.pid)

    def stop(self) -> float:
        """Shut down in order, and return the CPU seconds of the whole run."""
        at_least = self.cpu_so_far()
        self._daemon.terminate()
        _, status, usage = os.wait4(self._daemon.pid, 0)
        self._daemon.returncode = os.waitstatus_to_exitcode(status)
        require(status == 0, f"the daemon did not stop cleanly; see {self._log}")
        total = usage.ru_utime + usage.ru_stime
        require(total > at_least - 0.05, "the daemon did not reap its worker, so CPU is missing")
        return total

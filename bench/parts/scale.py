"""100,000 idle tables on one daemon, and 10,000 on three replicas.

The tables are copies of one with an index and three versions, on which nothing is due. Every daemon
has the built-in policy and an empty state store. Memory is the peak resident size since the start.

CPU and messages are counted over the ten minutes from a daemon's first routine rescan to its
second, so this part takes over twenty. Messages are those that the NATS server takes from its
clients plus those that it gives them, so one that goes from a replica to another counts twice.

A rescan asks the kernel about each table's files. Where it has not kept their inodes in memory,
it reads them from disk, at several times the CPU. The bytes read tell which case was measured.
"""

import contextlib
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.checks import progress, require
from bench.daemons import BUILT_IN_RESCAN, Daemon, copies, daemon_on, go_program, running, wait
from bench.keeper import peak_memory, pylance
from bench.targets import Line, megabytes

REPLICAS = 3
# The count starts this many seconds before a rescan, to have all of one and none of the next.
EARLY = 2


@dataclass
class Size:
    alone: int = 100_000
    shared: int = 10_000
    rescan: int = BUILT_IN_RESCAN

    def triggers(self) -> dict[str, Any]:
        return {} if self.rescan == BUILT_IN_RESCAN else {"rescan": f"@every {self.rescan}s"}


def _await_rescan(started: float, size: Size) -> None:
    left = started + size.rescan - EARLY - time.monotonic()
    require(left > 0, "scale: start-up lasted until the first rescan")
    time.sleep(left)


def _require_idle_rescan(daemons: list[Daemon], looks: float, tables: int) -> None:
    looked = sum(daemon.looks() for daemon in daemons) - looks
    require(looked >= tables, f"scale: a period held {looked} looks at {tables} tables")
    require(sum(daemon.tables_ok() for daemon in daemons) == tables, "scale: not all tables are ok")
    require(
        not any(daemon.logged("step done") for daemon in daemons), "scale: tables were not idle"
    )


def _alone(binary: Path, root: Path, scratch: Path, size: Size) -> list[Line]:
    launched = time.monotonic()
    with daemon_on(binary, root, scratch / "alone", triggers=size.triggers()) as daemon:
        started = time.monotonic()
        daemon.await_first_looks(size.alone)
        start_up = time.monotonic() - launched
        looks = daemon.looks()
        _await_rescan(started, size)
        kernel, read = daemon.process.cpu_times().system, daemon.process.io_counters().read_bytes
        share = daemon.cpu_over(size.rescan) / size.rescan
        kernel = daemon.process.cpu_times().system - kernel
        read = daemon.process.io_counters().read_bytes - read
        _require_idle_rescan([daemon], looks, size.alone)
        peak = peak_memory(daemon.process.pid)
    label = f"scale: memory, {size.alone:,} idle tables"
    return [
        Line(label, megabytes(peak), "under 600 MB", peak < 600e6),
        Line("scale: their share of a core", f"{share:.2%}", "under 2%", share < 0.02),
        Line("  of which in the kernel", f"{kernel / size.rescan:.2%}"),
        Line("  read from disk meanwhile", megabytes(read)),
        Line("  start-up", f"{start_up:.0f} s"),
    ]


def _replicas(binary: Path, root: Path, scratch: Path, size: Size) -> list[Line]:
    with contextlib.ExitStack() as stack:
        command = scratch / "flood", "store", scratch / "jetstream"
        server = stack.enter_context(
            running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )

        def messages() -> int:
            print(file=server.stdin, flush=True)
            return int(server.stdout.readline())

        triggers = size.triggers() | {"nats": {"url": server.stdout.readline().strip()}}
        keys = {"cluster": {"name": "bench"}, "triggers": triggers}
        started = time.monotonic()
        daemons = [
            stack.enter_context(daemon_on(binary, root, scratch / f"replica-{i}", **keys))
            for i in range(REPLICAS)
        ]

        def shared_out() -> bool:
            shares = [daemon.tables_ok() for daemon in daemons]
            return sum(shares) == size.shared and min(shares) > size.shared / 5

        wait(shared_out, "the replicas have shared out the tables", 1)
        looks = sum(daemon.looks() for daemon in daemons)
        _await_rescan(started, size)
        before = messages()
        time.sleep(size.rescan)
        rate = (messages() - before) / size.rescan
        _require_idle_rescan(daemons, looks, size.shared)
    label = f"scale: NATS messages a second, {REPLICAS} replicas on {size.shared:,} tables"
    return [Line(label, f"{rate:.1f}", "under 10", rate < 10)]


def lines(binary: Path, scratch: Path, quick: bool) -> list[Line]:
    size = Size(1000, 300, 40) if quick else Size()
    scratch = scratch / "scale"
    template = scratch / "template.lance"
    pylance(binary, "small", template)
    go_program(scratch, "flood")
    alone = copies(template, scratch / "many", size.alone)
    shared = copies(template, scratch / "shared", size.shared)
    os.sync()
    time.sleep(2)  # a table that changed within the last second is not idle yet
    progress("scale: idle tables")
    # Both mostly wait.
    with ThreadPoolExecutor() as pool:
        replicas = pool.submit(_replicas, binary, shared, scratch, size)
        return _alone(binary, alone, scratch, size) + replicas.result()

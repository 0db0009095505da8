"""Daemons over many copies of one table."""

import contextlib
import json
import os
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from bench.checks import require
from bench.run import ROOT

BUILT_IN_RESCAN = 600
# ext4 allows a file 65,000 names.
LINKS = 10_000


def wait(done: Callable[[], object], what: str, pace: float = 0.05) -> None:
    deadline = time.monotonic() + 2 * BUILT_IN_RESCAN
    while not done():
        require(time.monotonic() < deadline, f"gave up waiting until {what}")
        time.sleep(pace)


class Daemon:
    def __init__(self, process: psutil.Popen, log: Path) -> None:
        self.process, self._log = process, log
        wait(lambda: self.logged("ready") or process.poll() is not None, "it is ready", 0.005)
        require(process.poll() is None, f"the daemon did not start; see {log}")
        self.url = self.logged("serving the status page")[0]["url"]

    def logged(self, message: str) -> list[dict[str, Any]]:
        whole = self._log.read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole if f'"msg":"{message}"' in line]

    def metric(self, series: str) -> float:
        with urllib.request.urlopen(self.url + "/metrics") as page:
            return next(float(x.split()[-1]) for x in page if x.startswith(series.encode()))

    def looks(self) -> float:
        return self.metric("lancekeeper_looks_total")

    def tables_ok(self) -> float:
        return self.metric('lancekeeper_tables{state="ok"}')

    def await_first_looks(self, count: int) -> None:
        wait(lambda: self.tables_ok() == count, "all tables are ok", count / 50_000)

    def cpu(self) -> float:
        return sum(self.process.cpu_times()[:4])

    def cpu_over(self, seconds: float) -> float:
        start = self.cpu()
        time.sleep(seconds)
        return self.cpu() - start

    def settle(self) -> None:
        wait(lambda: self.cpu_over(0.5) < 0.02, "the daemon is idle")


@contextlib.contextmanager
def running(*command: str | Path, **options: Any) -> Iterator[psutil.Popen]:
    with psutil.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def daemon_on(binary: Path, root: Path, home: Path, **keys: Any) -> Iterator[Daemon]:
    home.mkdir(exist_ok=True)
    policy, log = home / "policy.yaml", home / "log"
    usual = {"state_dir": "state", "listen": "127.0.0.1:0", "tables": [{"path": str(root)}]}
    policy.write_text(json.dumps(usual | keys))
    command = binary, "run", "--config", policy, "--log-format=json"
    with log.open("w") as sink, running(*command, stderr=sink) as process:
        yield Daemon(process, log)


def copies(template: Path, root: Path, count: int) -> Path:
    source = template
    for i in range(count):
        table = root / f"group-{i // 100}" / f"table-{i}.lance"
        if i % LINKS == 0:
            source = shutil.copytree(template, table)
        else:
            shutil.copytree(source, table, copy_function=os.link)
    return root


def go_program(scratch: Path, name: str) -> Path:
    program = scratch / name
    subprocess.run(["go", "build", "-o", program, f"./bench/{name}"], cwd=ROOT, check=True)
    return program

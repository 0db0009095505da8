"""A commit to a quiet table, while the one built-in worker is on another table's long job.

The long job builds the declared vector index of a table of 500,000 rows. Once it has run for a
second, the quiet table gets 2,000 rows. The API is then asked every 20 ms.
"""

import json
import subprocess
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import tables, workload
from bench.checks import require
from bench.keeper import CLIENT, free_port, write_policy
from bench.targets import Line


def _status(address: str, table: Path) -> dict[str, Any]:
    url = f"http://{address}/api/v1/table?uri={urllib.parse.quote(str(table))}"
    try:
        with urllib.request.urlopen(url) as answer:
            return json.load(answer)
    except OSError:  # the daemon has yet to start, or to find the table
        return {}


def _await(holds: Callable[[], Any]) -> float:
    deadline = time.monotonic() + 120
    while not holds():
        require(time.monotonic() < deadline, "quiet: gave up waiting")
        time.sleep(0.02)
    return time.monotonic()


def lines(binary: Path, scratch: Path, quick: bool) -> list[Line]:
    root, address = scratch / "quiet", f"127.0.0.1:{free_port()}"
    quiet, long = tables.clone(tables.base(5000), root / "quiet.lance"), root / "long.lance"
    tables.create(long, workload.base_rows(100_000 if quick else 500_000))
    table = tables.open_table(quiet)
    policy = write_policy(root, {"oldest_client": CLIENT}, listen=address)
    declared = {"path": str(long), "indices": [{"column": "vector", "type": "ivf_hnsw_sq"}]}
    settings = json.loads(policy.read_text())
    policy.write_text(json.dumps(settings | {"tables": [*settings["tables"], declared]}))
    with root.with_suffix(".log").open("w") as log:
        daemon = subprocess.Popen([binary, "run", "--config", policy], stderr=log)
    try:
        _await(lambda: _status(address, long).get("running"))
        time.sleep(1)
        table.add(workload.base_rows(2000))
        start = time.monotonic()
        shown = _await(lambda: _status(address, quiet)["rows"] == 7000) - start
        indexed = _await(lambda: _status(address, quiet)["unindexed_rows"] == 0) - start
        require(_status(address, long).get("running"), "quiet: the long job ended too soon")
    finally:
        daemon.kill()
        daemon.wait()
    return [
        Line("quiet table beside a long job: shown", f"{shown:.2f} s", "in 2 s", shown <= 2),
        Line("the same: indexed", f"{indexed:.2f} s", "in 10 s", indexed <= 10),
    ]

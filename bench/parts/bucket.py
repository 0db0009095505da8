"""The writers of writers.py, on a real S3 server whose every answer comes 20 ms late.

The daemon and the writers go through the same delay. A rescan every second stands in for events.
"""

import os
import subprocess
from pathlib import Path
from unittest.mock import patch

from bench.baselines import baseline
from bench.checks import progress, require
from bench.daemons import daemon_on, go_program, running
from bench.keeper import CLIENT
from bench.parts import writers
from bench.targets import Line

DELAY = "20ms"


def _compare(binary: Path, scratch: Path, kind: str, seconds: int) -> list[Line]:
    alone, kept = (f"s3://far/{kind}-{arm}.lance" for arm in ("alone", "kept"))
    theirs = baseline(f"bucket-{kind}", lambda: writers.without_daemon(kind, alone, seconds))
    name = f"bucket, {kind}"
    progress(f"{name}: with the daemon")
    writers.contention("create", kept, 60_000)
    rules = {"oldest_client": CLIENT, "stale_handles": False, "cooldown": f"{writers.COOLDOWN}s"}
    policy = {"tables": [{"path": kept, **rules}], "triggers": {"rescan": "@every 1s"}}
    with daemon_on(binary, scratch, scratch / kind, **policy) as daemon:
        ours = writers.write(kind, kept, seconds)
    require(not daemon.logged("step failed"), f"a step failed; see {scratch / kind}")
    steps = daemon.logged("step done") + daemon.logged("step put off")
    files = scratch / kept.removeprefix("s3://")
    levels = writers.levels(binary, name, files)
    return [*levels, writers.lost(steps), *writers.cost_to_writers(ours, theirs)]


def lines(binary: Path, scratch: Path, quick: bool) -> list[Line]:
    command = go_program(scratch, "farbucket"), scratch, DELAY
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        variables = dict(pair.split("=", 1) for pair in server.stdout.readline().split())
        require(variables, "the S3 server did not start")
        with patch.dict(os.environ, variables):
            seconds = 30 if quick else 300
            return [x for kind in writers.KINDS for x in _compare(binary, scratch, kind, seconds)]

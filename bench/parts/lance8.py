"""The append workload again, from an application on Lance 8.

The table, its writes and optimize() all come from lancedb 0.34.0, which needs an environment and
so a process of its own. lancekeeper finds that release in the table, and commits with pylance 8.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from bench.checks import require
from bench.replay import KEEPER, OPTIMIZE, replay
from bench.run import ROOT, environment
from bench.targets import Line, fewer
from bench.workload import Workload


def lines(binary: Path, scratch: Path, quick: bool) -> list[Line]:
    python = environment("requirements-lance8.txt", "venv-lance8")
    home = scratch / "lance8"
    home.mkdir()
    size = ["5000", "3"] if quick else ["500000", "30"]
    command = [str(python), "-m", __name__, str(binary), str(home), *size]
    # With the one compute thread that it takes on two cores, Lance 8 hangs in a large text build.
    env = {"LANCE_CPU_THREADS": "2", **os.environ}
    done = subprocess.run(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, check=False)
    require(done.returncode == 0, "the run on Lance 8 failed")
    ours, theirs, owed = json.loads(done.stdout)
    return [
        fewer("append on Lance 8: bytes written", ours / 1e6, theirs / 1e6, "MB", 3),
        fewer("with the work that is still owed", (ours + owed) / 1e6, theirs / 1e6, "MB"),
    ]


def main() -> None:
    binary, home, rows, rounds = sys.argv[1:]
    load = Workload("append", int(rows), int(rounds))
    arms = replay(Path(binary), Path(home), load, [OPTIMIZE, KEEPER])
    ours = arms[KEEPER]
    print(json.dumps([ours.upkeep_bytes, arms[OPTIMIZE].upkeep_bytes, ours.owed_bytes]), flush=True)
    os._exit(0)  # an orderly exit can abort in Lance's threads


if __name__ == "__main__":
    main()

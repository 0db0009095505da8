"""The append workload again, from an application on Lance 8.

The table, its writes and optimize() all come from lancedb 0.34.0, which needs an environment and
so a process of its own. lancekeeper finds that release in the table, and commits with pylance 8.
Both arms run at once.
"""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from bench import live
from bench.checks import require
from bench.run import ROOT, environment
from bench.targets import Line, fewer, within
from bench.workload import FULL, TOY, Workload


def lines(binary: Path, scratch: Path, quick: bool) -> list[Line]:
    python = environment("requirements-lance8.txt", "venv-lance8")
    home = scratch / "lance8"
    home.mkdir()
    size = map(str, TOY if quick else FULL)
    command = [str(python), "-m", __name__, str(binary), str(home), *size]
    # With the one compute thread that it takes on two cores, Lance 8 hangs in a large text build.
    env = {"LANCE_CPU_THREADS": "2", **os.environ}
    done = subprocess.run(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, check=False)
    require(done.returncode == 0, "the run on Lance 8 failed")
    theirs, ours = (live.Figures(**figures) for figures in json.loads(done.stdout))
    a, b = ours.upkeep_bytes / 1e6, theirs.upkeep_bytes / 1e6
    return [
        fewer("append on Lance 8: bytes against optimize()", a, b, "MB", 3),
        Line("  of which owed at the end", f"{ours.owed_bytes / 1e6:,.0f} MB"),
        *(within(f"{x} p50 to optimize()'s", ours.p50[x], theirs.p50[x], "ms") for x in ours.p50),
    ]


def main() -> None:
    binary, home, rows, writes = sys.argv[1:]
    load = Workload("append", int(rows), int(writes))
    arms = live.run(Path(binary), Path(home), load, [live.OPTIMIZE, live.KEEPER])
    print(json.dumps([asdict(figures) for figures in arms.values()]), flush=True)
    os._exit(0)  # an orderly exit can abort in Lance's threads


if __name__ == "__main__":
    main()

"""The requests that a prune makes on S3, for each version that it removes.

A test in e2e counts them, at a proxy in front of a real S3 server.
"""

import re
import subprocess
from pathlib import Path

from bench.checks import require
from bench.run import ROOT
from bench.targets import Line


def lines(_binary: Path, _scratch: Path, quick: bool) -> list[Line]:
    retained = 240 if quick else 3000
    test = "TestBucketAPruneCostsFewRequestsForEachVersion"
    command = ["go", "test", "-count=1", "-v", "./e2e", "-run", test, f"-retained={retained}"]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    found = re.search(r"(\d+) requests for (\d+) versions", output)
    require(found, f"the prune was not measured: {output[-2000:]}")
    assert found
    each = int(found[1]) / int(found[2])
    figure = f"prune: S3 requests a version, {retained:,} retained"
    return [Line(figure, f"{each:.1f}: {found[0]}", "at most 25", each <= 25)]

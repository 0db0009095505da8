"""Runs the chosen parts, inside the environment that run.py made."""

import argparse
import importlib
import json
import os
import shutil
import sys
import tempfile
import traceback
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bench import chart, idle, live, report, steady, sweep, targets, workload
from bench.baselines import baseline
from bench.checks import InvalidRunError, elapsed, progress, require
from bench.live import KEEPER, OPTIMIZE, SCRIPT, Figures
from bench.results import Results, setting
from bench.run import HOME, ROOT, STANDALONE, arguments
from bench.workload import Workload

CYCLES = 3


@dataclass
class Size:
    rows: int = workload.FULL[0]
    writes: int = workload.FULL[1]
    steady_rows: int = 50_000
    steady_rounds: int = 1000
    looks: int = 60
    directories: int = 300_000


TOY = Size(*workload.TOY, 50_000, 80, 10, 3000)


def clear(scratch: Path) -> None:
    """Together the parts' tables would take over 60 GB."""
    shutil.rmtree(scratch)
    scratch.mkdir()


def compare(binary: Path, scratch: Path, load: Workload) -> dict[str, Figures]:
    """optimize() takes most of a core, which would slow the others' queries. So it runs alone."""

    def optimized() -> dict[str, Any]:
        return asdict(live.run(binary, scratch, load, [OPTIMIZE])[OPTIMIZE])

    theirs = Figures(**baseline(f"optimize-{load.kind}", optimized))
    clear(scratch)
    arms = {OPTIMIZE: theirs} | live.run(binary, scratch, load, [SCRIPT, KEEPER])
    arms[KEEPER].one_write_slowdown = live.one_write_slowdown(scratch, load)
    clear(scratch)
    return arms


def require_cycles(kind: str, figures: Figures) -> None:
    """The largest kind of compaction must have come round often enough."""
    sizes = [step.get("figures", {}).get("bytes_rewritten", 0) for step in figures.steps]
    cycles = sum(size >= max(sizes) / 2 for size in sizes)
    require(cycles >= CYCLES, f"{kind}: the run spans only {cycles} of its largest compactions")


def measure(args: argparse.Namespace, scratch: Path, results: Results) -> None:
    binary, size = args.binary, TOY if args.quick else Size()
    for kind in "append", "upsert":
        if kind in args.only:
            load = Workload(kind, size.rows, size.writes)
            results.workloads[kind] = compare(binary, scratch, load)
    for kind, arms in results.workloads.items():
        if not args.quick:
            require_cycles(kind, arms[KEEPER])
    if "steady" in args.only:
        results.steady = steady.measure(binary, scratch, size.steady_rows, size.steady_rounds)
    if "idle" in args.only:
        progress("idle")
        results.idle = idle.measure(binary, scratch, size.rows, size.looks)
    if "sweep" in args.only:
        results.sweep = sweep.measure(binary, scratch, size.directories)


def main() -> int:
    args = arguments()
    scratch = Path(tempfile.mkdtemp(prefix="run-", dir=HOME)).resolve()
    results = Results(setting(args.binary, scratch))
    lines: list[targets.Line] = []
    try:
        measure(args, scratch, results)
        for name in STANDALONE:
            if name in args.only:
                progress(name)
                part = importlib.import_module(f"bench.parts.{name}")
                lines += part.lines(args.binary, scratch, args.quick)
                clear(scratch)
    except Exception as error:
        # The parts that ended are sound, and took long.
        report.show(results, [*targets.judge(results), *lines], judged=not args.quick)
        if not isinstance(error, InvalidRunError):
            raise
        print(f"invalid run: {error}\nits tables are left in {scratch}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        shutil.rmtree(scratch, ignore_errors=True)
        return 130
    shutil.rmtree(scratch)

    lines = [*targets.judge(results), *lines]
    results.setting["duration"] = f"{elapsed():.0f} s"
    report.show(results, lines, judged=not args.quick)
    raw = HOME / ("quick.json" if args.quick else "results.json")
    raw.write_text(json.dumps({"targets": [asdict(x) for x in lines], **asdict(results)}))
    print(f"raw results: {raw.relative_to(ROOT)}")
    if results.workloads:
        # Only both workloads at full size may replace the published chart.
        publish = len(results.workloads) == 2 and not args.quick
        picture = ROOT / "docs" / "bench.svg" if publish else raw.with_suffix(".svg")
        chart.draw(results.workloads, picture)
        print(f"chart: {picture.relative_to(ROOT)}")
    return int(not args.quick and any(line.met is False for line in lines))


if __name__ == "__main__":
    try:
        status = main()
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)  # an orderly exit can abort in Lance's threads

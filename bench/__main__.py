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

from bench import chart, idle, report, steady, sweep, targets
from bench.checks import InvalidRunError, elapsed, progress
from bench.replay import FRESH, KEEPER, NONE, OPTIMIZE, replay
from bench.results import Results, setting
from bench.run import HOME, ROOT, STANDALONE, arguments
from bench.workload import Workload


@dataclass
class Size:
    rows: int = 500_000
    rounds: int = 30
    latency_queries: int = 21
    recall_queries: int = 400
    steady_rows: int = 50_000
    steady_rounds: int = 1000
    looks: int = 60
    directories: int = 300_000


TOY = Size(5000, 3, 3, 30, 50_000, 80, 10, 3000)


def measure(args: argparse.Namespace, scratch: Path, results: Results) -> None:
    binary, size = args.binary, TOY if args.quick else Size()
    for kind in "append", "upsert":
        if kind in args.only:
            load, arms = Workload(kind, size.rows, size.rounds), [NONE, OPTIMIZE, KEEPER, FRESH]
            results.workloads[kind] = replay(
                binary, scratch, load, arms, size.latency_queries, size.recall_queries
            )
    if "scale" in args.only:
        if "append" in results.workloads:
            results.scale[size.rows] = results.workloads["append"]
        for rows in {size.rows // 10, size.rows} - results.scale.keys():
            load = Workload("append", rows, size.rounds)
            results.scale[rows] = replay(binary, scratch, load, [OPTIMIZE, KEEPER])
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
    try:
        measure(args, scratch, results)
        lines = list(targets.judge(results))
        for name in STANDALONE:
            if name in args.only:
                progress(name)
                part = importlib.import_module(f"bench.parts.{name}")
                lines += part.lines(args.binary, scratch, args.quick)
    except InvalidRunError as error:
        # The parts that ended are sound, and took long.
        report.show(results, list(targets.judge(results)), judged=not args.quick)
        print(f"invalid run: {error}\nits tables are left in {scratch}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        shutil.rmtree(scratch, ignore_errors=True)
        return 130
    shutil.rmtree(scratch)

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

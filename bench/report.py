"""Prints the results. A megabyte is a million bytes."""

import statistics
from collections.abc import Callable

from bench.live import Figures
from bench.results import Results
from bench.targets import Line, megabytes


def _size(size: int) -> str:
    return megabytes(size) if size else "-"


def _latency(figures: Figures, kind: str) -> str:
    return f"{figures.p50[kind]:.2f} ms, fresh {figures.fresh_p50[kind]:.2f}"


_ROWS: dict[str, Callable[[Figures], str]] = {
    "written by the writer": lambda f: _size(f.writer_bytes),
    "written by upkeep": lambda f: _size(f.upkeep_bytes),
    "  of that, owed at the end": lambda f: _size(f.owed_bytes),
    "upkeep CPU": lambda f: f"{f.cpu_seconds:.1f} s",
    "  of that, owed": lambda f: f"{f.owed_cpu_seconds:.1f} s",
    "upkeep peak memory": lambda f: _size(f.peak_memory),
    "rounds or steps": lambda f: str(len(f.steps)),
    "  of those, failed": lambda f: str(f.failed_rounds),
    "failed writes": lambda f: str(f.failed_writes),
    "fragments at the end": lambda f: str(f.fragments),
    "most segments at the end": lambda f: str(f.segments),
    "key p50": lambda f: _latency(f, "key"),
    "text p50": lambda f: _latency(f, "text"),
    "vector p50": lambda f: _latency(f, "vector"),
    "geometric mean": lambda f: _latency(f, "mean"),
    "recall@10": lambda f: f"{statistics.mean(f.recall_by_query):.3f}",
}


def _table(rows: list[list[str]], align: Callable[[str, int], str]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        print("  ".join([label.ljust(widths[0]), *map(align, cells, widths[1:])]).rstrip())
    print()


def show(results: Results, lines: list[Line], judged: bool) -> None:
    print()
    for kind, arms in results.workloads.items():
        rows = [[label, *map(cell, arms.values())] for label, cell in _ROWS.items()]
        _table([[kind.upper(), *arms], *rows], str.rjust)
    verdicts = {None: "", True: "met", False: "MISSED"} if judged else {}
    rows = [[x.figure, x.measured, x.target, verdicts.get(x.met, "")] for x in lines]
    _table([["FIGURE", "LANCEKEEPER", "TARGET", ""], *rows], str.ljust)
    for name, value in results.setting.items():
        print(f"{name}: {value}")
    if not judged:
        print("Toy sizes: the targets are for the full run, and were not judged.")

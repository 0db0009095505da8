"""Draws bytes written and query latency over each workload.

The background is transparent and every colour is a mid-tone, to suit light and dark pages.
"""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from bench.live import KEEPER, OPTIMIZE, SCRIPT, Figures

_INK = "#7a828c"
_LINES: dict[str, dict[str, Any]] = {
    SCRIPT: {"color": "#b262c9", "linewidth": 1.5},
    OPTIMIZE: {"color": "#d2691e", "linewidth": 2},
    KEEPER: {"color": "#2484e4", "linewidth": 2.5},
}
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lancekeeper",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.alpha": 0.25,
    "ytick.major.size": 0,
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "grid.color"], _INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], _INK),
}


def _written(axes: Any, arms: dict[str, Figures]) -> None:
    """The last point takes in the work that was owed."""
    for name, style in _LINES.items():
        points = [(at, size) for at, size in arms[name].bytes_over_time if at > 5]
        points.append((points[-1][0] + 10, arms[name].upkeep_bytes))
        axes.plot([at for at, _ in points], [size / 1e6 for _, size in points], **style)
    _log_scale(axes, [10, 30, 100, 300, 1000, 3000, 10_000, 30_000])


def _latency(axes: Any, arms: dict[str, Figures]) -> None:
    for name, style in _LINES.items():
        axes.plot(*zip(*arms[name].p50_over_time, strict=True), label=name, **style)
    _log_scale(axes, [1, 2, 3, 5, 10, 20, 50])


def _log_scale(axes: Any, ticks: list[int]) -> None:
    axes.set_yscale("log")
    low, high = min(axes.get_ylim()[0], ticks[0]), axes.get_ylim()[1]
    axes.set_yticks([tick for tick in ticks if low <= tick <= high])
    axes.yaxis.set_minor_locator(NullLocator())


def draw(workloads: dict[str, dict[str, Figures]], path: Path) -> None:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(8.4, 0.4 + 2.4 * len(workloads)), layout="constrained")
        grid = figure.subplots(len(workloads), 2, squeeze=False, sharex=True)
        for (left, right), (kind, arms) in zip(grid, workloads.items(), strict=True):
            _written(left, arms)
            _latency(right, arms)
            left.set_title(f"{kind.title()}s: MB written by upkeep")
            right.set_title(f"{kind.title()}s: query p50 to a fresh rebuild's")
            for axes in left, right:
                axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        for axes in grid[-1]:
            axes.set_xlabel("seconds")
        handles, labels = grid[0][1].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, transparent=True, metadata={"Date": None, "Creator": None})

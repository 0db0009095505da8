"""Holds each figure against its target."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from bench import steady
from bench.live import KEEPER, OPTIMIZE, SCRIPT, Figures
from bench.results import Results


@dataclass
class Line:
    figure: str
    measured: str
    target: str = ""
    # None marks a figure that only gives context to the one before it.
    met: bool | None = None


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def fewer(figure: str, ours: float, theirs: float, unit: str, least: float | None = None) -> Line:
    measured = f"{theirs / ours:.2f}x fewer: {ours:,.1f} against {theirs:,.1f} {unit}"
    if least is None:
        return Line("  " + figure, measured)
    return Line(figure, measured, f"{least}x fewer", theirs >= least * ours)


def within(figure: str, ours: float, theirs: float, unit: str, most: float | None = None) -> Line:
    measured = f"{ours / theirs:.3f}x: {ours:,.2f} against {theirs:,.2f} {unit}"
    if most is None:
        return Line("  " + figure, measured)
    return Line(figure, measured, f"at most {most}x", ours <= most * theirs)


def _workload(kind: str, arms: dict[str, Figures]) -> Iterator[Line]:
    ours, theirs, script = arms[KEEPER], arms[OPTIMIZE], arms[SCRIPT]
    appends = kind == "append"
    a, b, c = (arm.upkeep_bytes / 1e6 for arm in (ours, theirs, script))
    yield fewer(f"{kind}: bytes against optimize()", a, b, "MB", 12 if appends else 4)
    yield fewer(f"{kind}: bytes against the best script", a, c, "MB", 1.5)
    p50 = ours.p50["mean"]
    yield within(f"{kind}: query p50 to the best script's", p50, script.p50["mean"], "ms", 1)
    if appends:
        yield within("append: bytes for each byte appended", a, ours.rows_bytes / 1e6, "MB", 3)
    fresh, most = ours.fresh_p50["mean"], 1.2 if appends else 1.5
    yield within(f"{kind}: query p50 to a fresh rebuild's", p50, fresh, "ms", most)
    yield within("the same for optimize()", theirs.p50["mean"], theirs.fresh_p50["mean"], "ms")
    yield Line("  the same for that rebuild plus one write", f"{ours.one_write_slowdown:.3f}x")
    yield fewer(f"{kind}: CPU against optimize()", ours.cpu_seconds, theirs.cpu_seconds, "s", 6)
    memory = ours.peak_memory / 1e6, theirs.peak_memory / 1e6
    yield within(f"{kind}: peak memory to optimize()'s", *memory, "MB", 1)

    gaps = [x - y for x, y in zip(ours.recall_by_query, theirs.recall_by_query, strict=True)]
    gap, error = statistics.mean(gaps), statistics.stdev(gaps) / len(gaps) ** 0.5
    measured = f"{gap:+.4f}, standard error {error:.4f}"
    yield Line(f"{kind}: recall@10 less optimize()'s", measured, "within 0.02", gap >= -0.02)


def judge(results: Results) -> Iterator[Line]:
    for kind, arms in results.workloads.items():
        yield from _workload(kind, arms)
    if run := results.steady:
        for figure in steady.FIGURES:
            first, second = run.maxima(figure)
            measured = f"{second} in the second half, {first} in the first"
            label = f"steady: most {figure.replace('_', ' ')}"
            yield Line(label, measured, "at most 1.2x", second <= 1.2 * first)
        steps = ", ".join(f"{run.steps.get(step, 0):,} {step}" for step in ("compact", "remap"))
        yield Line(f"  steps in {len(run.by_round['segments']):,} rounds", steps)
    if idle := results.idle:
        a, b = idle.look * 1e6, idle.optimize * 1e6
        yield fewer("idle: CPU of a look to optimize()'s", a, b, "µs", 20)
        a, b = idle.event_and_look * 1e6, idle.paced_optimize * 1e6
        yield fewer("one by one, with the event's delivery", a, b, "µs")
    if results.sweep:
        ours, find = results.sweep["lancekeeper"], results.sweep["find"]
        a, b = statistics.mean(ours.seconds), statistics.mean(find.seconds)
        yield within(f"sweep: time for {ours.directories:,} to find's", a, b, "s", 1)
        measured = f"{megabytes(ours.peak_memory)}; find {megabytes(find.peak_memory)}"
        yield Line("sweep: peak memory", measured, "under 100 MB", ours.peak_memory < 100e6)

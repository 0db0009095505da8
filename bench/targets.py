"""Holds each figure against its target."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from bench import steady
from bench.replay import FRESH, KEEPER, OPTIMIZE, Figures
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


def fewer(figure: str, ours: float, theirs: float, unit: str, least: int | None = None) -> Line:
    measured = f"{theirs / ours:.2f}x fewer: {ours:,.1f} against {theirs:,.1f} {unit}"
    if least is None:
        return Line("  " + figure, measured)
    return Line(figure, measured, f"{least}x fewer", theirs >= least * ours)


def _within(figure: str, ours: float, theirs: float, unit: str, most: float | None = None) -> Line:
    measured = f"{ours / theirs:.3f}x: {ours:,.2f} against {theirs:,.2f} {unit}"
    if most is None:
        return Line("  " + figure, measured)
    return Line(figure, measured, f"at most {most}x", ours <= most * theirs)


def _workload(kind: str, arms: dict[str, Figures]) -> Iterator[Line]:
    ours, theirs, fresh = arms[KEEPER], arms[OPTIMIZE], arms[FRESH]
    a, b = ours.upkeep_bytes / 1e6, theirs.upkeep_bytes / 1e6
    yield fewer(f"{kind}: bytes written", a, b, "MB", 10 if kind == "append" else 3)
    writers = ours.writer_bytes / 1e6, theirs.writer_bytes / 1e6
    yield fewer("with the writer's own bytes", a + writers[0], b + writers[1], "MB")
    if ours.owed_bytes:
        yield fewer("with the merges still owed", a + ours.owed_bytes / 1e6, b, "MB")
    if kind == "append":
        yield fewer("append: CPU seconds", ours.cpu_seconds, theirs.cpu_seconds, "s", 4)
    yield _within(f"{kind}: query p50 to optimize()'s", ours.p50(), theirs.p50(), "ms", 1)
    yield _within(f"{kind}: query p50 to a fresh rebuild's", ours.p50(), fresh.p50(), "ms", 1.5)
    yield _within("the same for optimize()", theirs.p50(), fresh.p50(), "ms")
    last = max(ours.p50_by_round)
    at_end = ours.p50_by_round[last]["mean"], fresh.p50_by_round[last]["mean"]
    yield _within("in the last round alone", *at_end, "ms")

    gaps = [x - y for x, y in zip(ours.recall_by_query, theirs.recall_by_query, strict=True)]
    gap, error = statistics.mean(gaps), statistics.stdev(gaps) / len(gaps) ** 0.5
    measured = f"{gap:+.4f}, standard error {error:.4f}"
    yield Line(f"{kind}: recall@10 less optimize()'s", measured, "within 0.02", gap >= -0.02)


def judge(results: Results) -> Iterator[Line]:
    for kind, arms in results.workloads.items():
        yield from _workload(kind, arms)
    if len(results.scale) == 2:
        small, large = sorted(results.scale)
        for name, figure, most in (
            (KEEPER, f"scale: bytes on {large:,} rows to {small:,}", 1.5),
            (OPTIMIZE, "the same for optimize()", None),
        ):
            a, b = (results.scale[rows][name].upkeep_bytes / 1e6 for rows in (large, small))
            yield _within(figure, a, b, "MB", most)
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
        yield _within(f"sweep: time for {ours.directories:,} to find's", a, b, "s", 1)
        measured = f"{megabytes(ours.peak_memory)}; find {megabytes(find.peak_memory)}"
        yield Line("sweep: peak memory", measured, "under 100 MB", ours.peak_memory < 100e6)

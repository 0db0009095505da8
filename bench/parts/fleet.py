"""Ten thousand tables, a million events and a table of 100,000 fragments.

The tables are copies of one with an index and three versions, on which nothing is due. Start-up
ends when each has had its first look, with an empty state store. Memory is the peak resident size.

Ten minutes are too long to wait for the built-in rescan. So one daemon rescans more often and is
measured over one whole period, another is measured between rescans, and the figure is ten minutes
made up of both.

Events come from a NATS server in another process, as fast as the subscriber takes them. Its count
is polled over HTTP, which costs the daemon a whole scrape and the bare subscriber next to nothing.
The quiet table commits under a second flood that waits for nobody, so that its event may be lost.

inspect is timed as a whole process, and also lists every file. pylance is timed after its import.
"""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import nats
from bench.checks import progress, require
from bench.daemons import BUILT_IN_RESCAN, copies, daemon_on, go_program, running, wait
from bench.keeper import peak_memory, pylance
from bench.targets import Line, megabytes

BUSY_TABLES = 100


@dataclass
class Size:
    tables: int = 10_000
    rescan: int = 20
    events: int = 1_000_000
    fragments: int = 100_000


def _idle(binary: Path, roots: dict[int, Path], scratch: Path, size: Size) -> Iterator[Line]:
    seconds, memory = {}, {}
    for count, root in roots.items():
        start = time.monotonic()
        with daemon_on(binary, root, scratch / f"start-{count}") as daemon:
            daemon.await_first_looks(count)
            seconds[count] = time.monotonic() - start
            daemon.settle()
            memory[count] = peak_memory(daemon.process.pid)
            quiet = (
                daemon.cpu_over(size.rescan / 2) / (size.rescan / 2) if count == size.tables else 0
            )
            require(not daemon.logged("step done"), "fleet: the tables were not idle")
    few, many = sorted(roots)
    often = {"rescan": f"@every {size.rescan}s"}
    with daemon_on(binary, roots[many], scratch / f"start-{many}", triggers=often) as daemon:
        daemon.await_first_looks(many)
        daemon.settle()
        # The first rescan finds the tables unchanged; any whole period after that holds one.
        wait(lambda: daemon.looks() > many, "a rescan has begun", 1)
        before = daemon.looks()
        period = daemon.cpu_over(size.rescan)
        looked = daemon.looks() - before
        require(looked > 0.8 * many, f"fleet: a period held {looked} looks at {many} tables")
        peak = max(memory[many], peak_memory(daemon.process.pid))
        workers = len(daemon.process.children())
    share = (period * many / looked + quiet * (BUILT_IN_RESCAN - size.rescan)) / BUILT_IN_RESCAN

    yield Line(
        f"fleet: memory, {many:,} idle tables", megabytes(peak), "under 150 MB", peak < 150e6
    )
    yield Line("fleet: idle share of a core", f"{share:.3%}", "under 1%", share < 0.01)
    yield Line("  one rescan, and between rescans", f"{period:.2f} CPU s, and {quiet:.3%}")
    yield Line("fleet: workers while idle", str(workers), "none", workers == 0)
    for figure, a, b, unit in (
        ("start-up", seconds[many], seconds[few], "s"),
        ("memory", memory[many] / 1e6, memory[few] / 1e6, "MB"),
    ):
        measured, most = f"{a / b:.2f}x: {a:.2f} against {b:.2f} {unit}", many // few
        label = f"fleet: {figure}, {many:,} tables to {few:,}"
        yield Line(label, measured, f"at most {most}x", a <= most * b)


def _events(binary: Path, root: Path, scratch: Path, size: Size) -> Iterator[Line]:
    program = go_program(scratch, "flood")
    *others, quiet = sorted(root.glob("*/*.lance"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(program, "serve", *others[:BUSY_TABLES], **pipes) as source:

        def ask(line: str) -> float:
            print(line, file=source.stdin, flush=True)
            answer = source.stdout.readline()
            require(answer, "fleet: the source of events failed")
            return float(answer)

        url, fifth = source.stdout.readline().strip(), size.events // 5
        with running(program, "subscribe", url, **pipes) as bare:
            count = bare.stdout.readline().strip()
            theirs = sum(ask(f"paced {fifth} {count}") for _ in range(5))
        triggers = {"filesystem": False, "nats": {"url": url}}
        with daemon_on(binary, root, scratch / "events", triggers=triggers) as daemon:
            daemon.await_first_looks(len(others) + 1)
            daemon.settle()
            ours, peaks = 0.0, []
            for _ in range(5):
                ours += ask(f"paced {fifth} {daemon.url}/metrics")
                peaks.append(peak_memory(daemon.process.pid))

            writer = nats.Client(int(url.rpartition(":")[2]))
            print("wild", file=source.stdin, flush=True)
            time.sleep(1)
            pylance(binary, "append", quiet)
            start = time.monotonic()
            writer.commit(str(quiet))
            acted = writer.heard.wait(60) and writer.outcomes[0]["outcome"] == "ok"
            delay = time.monotonic() - start
            sent, wild_peak = ask("stop"), peak_memory(daemon.process.pid)

    rates = f"{size.events / ours:,.0f} against {size.events / theirs:,.0f} a second"
    label = f"fleet: rate of {size.events:,} events to bare nats.go's"
    yield Line(label, f"{theirs / ours:.2f}x: {rates}", "at least 0.5x", ours <= 2 * theirs)
    measured = f"{peaks[-1] / peaks[0]:.2f}x: {megabytes(peaks[-1])} against {megabytes(peaks[0])}"
    label = "fleet: memory after all events to after a fifth"
    yield Line(label, measured, "at most 1.2x", peaks[-1] <= 1.2 * peaks[0])
    measured = f"after {delay:.1f} s, with the worker's start" if acted else "never"
    yield Line("fleet: a quiet table's commit in a flood", measured, "acted on", acted)
    yield Line(f"  memory in that flood of {sent:,.0f}", megabytes(wild_peak))


def _inspect(binary: Path, scratch: Path, size: Size) -> Line:
    path = scratch / "wide.lance"
    pylance(binary, "wide", path, size.fragments)
    os.sync()
    ours, theirs = [], []
    for _ in range(5):
        start = time.perf_counter()
        found = json.loads(subprocess.check_output([binary, "inspect", "--json", path]))
        ours.append(time.perf_counter() - start)
        took, listed = pylance(binary, "open_and_list", path).split()
        theirs.append(float(took))
        require(found["fragments"] == int(listed) == size.fragments, "fleet: fragments are missing")
    a, b = min(ours), min(theirs)
    label = f"fleet: inspect of {size.fragments:,} fragments to pylance's"
    return Line(label, f"{a / b:.2f}x: {a:.3f} against {b:.3f} s", "under 1x", a < b)


def lines(binary: Path, scratch: Path, quick: bool) -> list[Line]:
    size = Size(300, 3, 100_000, 2000) if quick else Size()
    scratch = scratch / "fleet"
    template = scratch / "template.lance"
    pylance(binary, "small", template)
    counts = size.tables // 10, size.tables
    roots = {count: copies(template, scratch / f"tables-{count}", count) for count in counts}
    os.sync()
    progress("fleet: idle tables")
    found = list(_idle(binary, roots, scratch, size))
    progress("fleet: events")
    found += _events(binary, roots[counts[0]], scratch, size)
    progress("fleet: fragments")
    return [*found, _inspect(binary, scratch, size)]

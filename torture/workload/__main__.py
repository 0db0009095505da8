"""Takes its settings from the first line of input, and reports in JSON lines.

The second line stops the writers and readers, and the third asks for a last check.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from random import Random

from . import readers, writers
from .model import WRITERS
from .table import Table, report


def await_line() -> str:
    line = sys.stdin.readline()
    if not line:
        os._exit(0)  # an orderly exit can abort in Lance's threads
    return line


def main() -> None:
    settings = json.loads(await_line())
    table = Table(settings["uri"], settings["storage_options"], settings["keep"])
    writers.create(table, settings["stable_row_ids"])
    report(count="created")

    def seeded(name: str) -> Random:
        return Random(f"{settings['seed']} {name}")

    def repeat(name: str, step: Callable[[], None], mean_pause: float, rest: float) -> None:
        """On a slow machine it slows down too, so that upkeep gets its share."""
        random, took = seeded(f"pauses of {name}"), 0.0
        while not table.stopping.wait(random.uniform(0, 2) * max(mean_pause, rest * took)):
            start = time.monotonic()
            step()
            took = min(time.monotonic() - start, 1)

    loops: list[tuple[str, Callable[[], None], float, float]] = [
        ("table", writers.TableWriter(table, seeded("table")).step, settings["table_pause"], 0),
        ("lulls", partial(writers.lull, table, seeded("lulls")), 1.2, 0),
        ("latest", partial(readers.read_latest, table, seeded("latest")), 0.4, 4),
        ("held", partial(readers.read_held, table, seeded("held")), 0, 0),
        ("held too", partial(readers.read_held, table, seeded("held too")), 0.4, 0),
        ("refs", partial(readers.read_refs, table, seeded("refs")), 2.5, 0),
    ]
    unpausing = settings["unpausing"]
    if unpausing:
        loops = [loop for loop in loops if loop[0] not in ("table", "lulls")]
    for number in range(WRITERS):
        name = f"rows {number}"
        writer = writers.RowWriter(table, number, seeded(name), in_place=unpausing and number == 0)
        loops.append((name, writer.step, *((0.1, 4) if unpausing else (0.3, 6))))
    threading.excepthook = lambda crash: report(finding=f"the workload broke: {crash.exc_value!r}")
    threads = [threading.Thread(target=repeat, args=loop, daemon=True) for loop in loops]
    for thread in threads:
        thread.start()

    await_line()
    table.stopping.set()
    for thread in threads:
        thread.join()
    report(count="stopped")

    await_line()
    readers.read_latest(table, seeded("last"))
    readers.read_refs(table, seeded("last"))
    report(count="checked")
    await_line()


main()

"""Runs the tasks of a job: here, or on Ray. Either way the caller plans and commits.

A task writes only files that no version names yet, under names of its own, so
it can be lost, or run twice, without harm.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import lance

from . import cluster, guard
from .progress import Meter
from .table import Table

# A task gets a handle, and a function to call with the share that it has done.
Task = Callable[[lance.LanceDataset, Callable[[float], None]], Any]

CORES = int(os.environ.get("LANCEKEEPER_CORES", "1"))


def execute(table: Table, stage: str, tasks: Sequence[Task], at_once: int = 1) -> list[Any]:
    """Returns the results in order, once the daemon has agreed to their commit.

    at_once limits this machine, not a cluster.
    """
    if cluster.ADDRESS:
        results = cluster.execute(table, tasks, Meter(stage, len(tasks)))
        for result in results:
            guard.report(result)
    else:
        results = execute_here(table, stage, tasks, at_once)
    guard.confirm()
    return results


def execute_here(table: Table, stage: str, tasks: Sequence[Task], at_once: int) -> list[Any]:
    meter = Meter(stage, len(tasks))
    # Tasks that share a handle get in each other's way. Taking turns, they spare
    # themselves reading the manifest again.
    shared = table.open() if at_once == 1 else None

    def run(number: int) -> Any:
        dataset = table.open() if shared is None else shared
        result = tasks[number](dataset, lambda done: meter.advance(number, done))
        guard.report(result)
        meter.advance(number, 1)
        return result

    if shared is not None:
        return [run(number) for number in range(len(tasks))]
    with ThreadPoolExecutor(at_once) as pool:
        futures = [pool.submit(run, number) for number in range(len(tasks))]
        wait(futures, return_when=FIRST_EXCEPTION)
        pool.shutdown(cancel_futures=True)
    # Tasks start in order, so one that failed comes before any that was cancelled.
    return [future.result() for future in futures]


def run_planned(task: Any, dataset: lance.LanceDataset, _: Callable[[float], None]) -> Any:
    """Runs a task that Lance has planned."""
    return task.execute(dataset)

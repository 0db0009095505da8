"""Runs tasks on a Ray cluster."""

import os
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import lance

from .errors import ClusterError
from .jobs import job
from .progress import Meter
from .table import Table

ADDRESS = os.environ.get("LANCEKEEPER_RAY_ADDRESS", "")

# How often a task is started again after its process or its node was lost.
RETRIES = 3


def connect() -> Any:
    """Returns the ray module. The connection lasts as long as the worker."""
    # Ray would go on trying for minutes.
    place = urlsplit("//" + ADDRESS.removeprefix("ray://"))
    try:
        socket.create_connection((place.hostname, place.port or 0), timeout=10).close()
    except OSError as error:
        raise ClusterError(
            f"cannot reach the Ray cluster at {ADDRESS} ({error}); "
            "start it, or correct or remove engine.ray.address"
        ) from error
    try:
        import ray
    except ImportError as error:
        raise ClusterError(
            'engine.ray.address is set, but the engine has no Ray; run "lancekeeper engine '
            'install --ray", or install ray[client] where engine.python points'
        ) from error
    if not ray.is_initialized():
        try:
            ray.init(ADDRESS, log_to_driver=False, logging_level="error")
        except Exception as error:
            raise ClusterError(
                f"cannot join the Ray cluster at {ADDRESS} ({last_lines(error, 6)}); it needs "
                f"Ray {ray.__version__} on Python {sys.version.split()[0]}, and from outside "
                "the cluster the address is ray://HEAD:10001"
            ) from error
        # The nodes have pylance, but none of our code.
        ray.cloudpickle.register_pickle_by_value(sys.modules[__package__])
    return ray


def last_lines(error: BaseException, count: int) -> str:
    return " ".join(line.strip() for line in str(error).strip().splitlines()[-count:])


@job
def count_cluster_cores(_: Table) -> int:
    return max(1, int(connect().cluster_resources().get("CPU", 1)))


def on_node(release: str, payload: bytes) -> tuple[str, Any]:
    """Returns what is wrong with the node, or the task's result, pickled."""
    import importlib.metadata
    import pickle

    import ray

    # Another release might not even unpickle the task, or write another format.
    try:
        found = "pylance " + importlib.metadata.version("pylance")
    except importlib.metadata.PackageNotFoundError:
        found = "no pylance"
    if found != "pylance " + release:
        return f"Ray node {ray.util.get_node_ip_address()} has {found}", None
    table, task = pickle.loads(payload)
    try:
        return "", pickle.dumps(task(table.open(), lambda _: None))
    except BaseException as error:  # Ray would take a Rust panic for a crash, and retry it
        raise RuntimeError(f"{type(error).__name__}: {error}") from None


def execute(table: Table, tasks: Sequence[Callable[..., Any]], meter: Meter) -> list[Any]:
    """After a failure Go ends the worker, and so the other tasks. Ray's own ways can crash us."""
    ray = connect()
    table = replace(table, pin=None)
    remote = ray.remote(max_retries=RETRIES, scheduling_strategy="SPREAD")(on_node)
    pending = {
        remote.remote(lance.__version__, ray.cloudpickle.dumps((table, task))): number
        for number, task in enumerate(tasks)
    }
    results: list[Any] = [None] * len(tasks)
    try:
        while pending:
            (ready,), _ = ray.wait(list(pending))
            number = pending.pop(ready)
            problem, result = ray.get(ready)
            if problem:
                raise ClusterError(
                    f"{problem}, and the engine has {lance.__version__}; "
                    f"install pylance=={lance.__version__} on every node"
                )
            results[number] = ray.cloudpickle.loads(result)
            meter.advance(number, 1)
    except ray.exceptions.RayTaskError as error:
        raise RuntimeError(f"a Ray task failed: {error.cause}") from None
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise ClusterError(f"Ray gave up on a task: {last_lines(error, 3)}") from error
    return results

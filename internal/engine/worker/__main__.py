"""Answers one JSON line per request, on the socket at descriptor 3."""

import json
import os
import re
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

import lance

from . import cluster, compact, create, guard, optimize, progress, prune, remap, verify
from .table import Result, Table

JOBS: dict[str, Callable[..., Any]] = {
    "compact": compact.compact,
    "create_index": create.create_index,
    "describe_index": create.describe_index,
    "count_cluster_cores": cluster.count_cluster_cores,
    "optimize_indices": optimize.optimize_indices,
    "rebuild_segments": remap.rebuild_segments,
    "drop_reuse": remap.drop_reuse,
    "explain_prune": prune.explain_prune,
    "prune": prune.prune,
    "seal": prune.seal,
    "verify": verify.verify,
}

# Lance ends its messages with a place in its own source.
RUST_LOCATION = re.compile(r", (location: )?\S+\.rs:\d+:\d+")


def exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Returns the next request, or None at the end, and the descriptors sent with it."""
    chunk, descriptors, _, _ = socket.recv_fds(channel, 1 << 16, 2)
    line = bytearray(chunk)
    while chunk and not chunk.endswith(b"\n"):
        chunk = channel.recv(1 << 16)
        line += chunk
    return json.loads(line) if chunk else None, descriptors


def answer(request: Any, descriptors: list[int]) -> Result:
    table = Table(**request["table"])
    if request["pinned"]:
        table.pin = f"/proc/self/fd/{descriptors[-1]}"
    try:
        return {"result": JOBS[request["op"]](table, **request["args"])}
    except BaseException as error:  # a Rust panic is not an Exception
        traceback.print_exc()
        text = RUST_LOCATION.sub("", f"{type(error).__name__}: {error}")
        return {"error": table.unpinned(text)[:2000]}


def serve() -> None:
    threading.Thread(target=exit_with_parent, daemon=True).start()
    channel = socket.socket(fileno=3)
    sending = threading.Lock()

    def send(message: Result) -> None:
        with sending:
            channel.sendall(json.dumps(message).encode() + b"\n")

    progress.send = send
    guard.channel = channel
    response: Result = {"result": {"lance": lance.__version__}}
    while True:
        send(response)
        request, descriptors = receive(channel)
        if request is None:
            return
        if deadline := request.get("deadline"):
            # SIGALRM's default action ends us, even on waking from a suspension.
            signal.setitimer(signal.ITIMER_REAL, max(deadline - time.time(), 1e-6))
        response = answer(request, descriptors)
        signal.setitimer(signal.ITIMER_REAL, 0)
        for descriptor in descriptors:
            os.close(descriptor)


serve()
# Lance's threads can crash an orderly shutdown of the interpreter.
sys.stderr.flush()
os._exit(0)

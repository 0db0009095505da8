"""Answers one JSON line per request, on the socket at descriptor 3."""

import json
import os
import signal
import socket
import sys
import threading
import time
import traceback
from typing import Any

import lance

from . import errors, guard, jobs, progress
from .table import Result, Table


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
        require_release(request["release"])
        return {"result": jobs.REGISTERED[request["op"]](table, **request["args"])}
    except BaseException as error:  # a Rust panic is not an Exception
        traceback.print_exc()
        failure = errors.as_answer(error)
        failure["text"] = table.unpinned(failure["text"])[:2000]
        return {"error": failure}


def require_release(wanted: str) -> None:
    if wanted and wanted != lance.__version__:
        raise errors.WrongReleaseError(
            f"the job was planned for pylance {wanted}, and {sys.executable} has "
            f"{lance.__version__}; plan it again"
        )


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
        send(response | {"cpu": time.process_time()})
        request, descriptors = receive(channel)
        if request is None:
            return
        deadline = request.get("deadline")
        if deadline:
            # SIGALRM's default action ends us, even on waking from a suspension.
            signal.setitimer(signal.ITIMER_REAL, max(deadline - time.time(), 1e-6))
        response = answer(request, descriptors)
        signal.setitimer(signal.ITIMER_REAL, 0)
        for descriptor in descriptors:
            os.close(descriptor)


jobs.load()
serve()
# Lance's threads can crash an orderly shutdown of the interpreter.
sys.stderr.flush()
os._exit(0)

"""Keeps a job to the table that it was planned on."""

import json
import socket
import uuid
from typing import Any

import lance.optimize

from . import progress

# The daemon's socket, set at the start.
channel: socket.socket | None = None

# A segment's manifest entry starts with its UUID, behind two tags and two lengths.
UUID_DIGITS = slice(8, 40)


def confirm() -> None:
    """Has the table's identity checked. Where it has changed, we are killed while we wait."""
    progress.send({"confirm": True})
    if channel is None or channel.recv(1) != b"\n":
        raise ConnectionError("the daemon is gone")


def report(result: Any) -> Any:
    """Names the files behind a task's result, for the daemon to remove if no commit names them."""
    if isinstance(result, lance.optimize.RewriteResult):
        # On stable row ids, some releases cannot give result.new_fragments.
        rewrite: Any = result
        fragments = json.loads(rewrite.json())["new_fragments"]
        files = [file["path"] for fragment in fragments for file in fragment["files"]]
        report_files([f"data/{file}" for file in files])
    elif hasattr(result, "uuid"):
        report_segment(result.uuid)
    elif result is not None:
        entry = json.loads(result.json())["segment"]
        report_segment(str(uuid.UUID(entry[UUID_DIGITS])))
    return result


def report_segment(segment: str) -> None:
    report_files([f"_indices/{segment}"])


def report_files(names: list[str]) -> None:
    progress.send({"wrote": names})

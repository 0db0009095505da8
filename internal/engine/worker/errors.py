"""Gives each error the class that Go acts on. errors.go has the other half."""

import errno
import re
from typing import Any

# Lance ends its messages with a place in its own source.
RUST_LOCATION = re.compile(r",? (location: )?\S+\.rs:\d+:\d+")
# Lance raises a plain OSError, without an errno, for nearly everything.
RUST_ERRNO = re.compile(r"(?:\(os error |Os \{ code: )(\d+)")
LANCE_TEXTS = {
    "Retryable commit conflict": "conflict",
    "Commit conflict for version": "conflict",
    "Too many concurrent writers": "conflict",
    "Incompatible transaction": "conflict",
    # Before Lance 3, for an index that was dropped during the compaction.
    "Invalid compaction plan refers to index": "conflict",
    "vector index segments do not share": "models",
}


class TableChangedError(Exception):
    """The table is no longer as it was when the job was planned."""


class ClusterError(Exception):
    """The cluster cannot take any task, whatever the table."""


class WrongReleaseError(Exception):
    """The job was planned for another pylance."""


class ObstacleError(Exception):
    """An index could not follow the rows of a compaction."""

    def __init__(self, index: str, why: str, fix: str = "") -> None:
        super().__init__(f"index {index!r} is in the way: {why}")
        self.index = index
        self.why = why
        self.fix = fix


CLASSES = {
    TableChangedError: "conflict",
    ClusterError: "cluster",
    WrongReleaseError: "release",
    ObstacleError: "obstacle",
}


def number(error: BaseException) -> int | None:
    """Returns the system's error number, if there is one behind the error."""
    if isinstance(error, OSError) and error.errno:
        return error.errno
    found = RUST_ERRNO.search(str(error))
    return int(found[1]) if found else None


def classify(error: BaseException) -> str:
    if type(error) in CLASSES:
        return CLASSES[type(error)]
    if number(error) in (errno.EMFILE, errno.ENFILE):
        return "open_files"
    return next((kind for text, kind in LANCE_TEXTS.items() if text in str(error)), "")


def as_answer(error: BaseException) -> dict[str, Any]:
    text = RUST_LOCATION.sub("", str(error))
    # Lance raises an OSError for nearly everything, so that name tells nothing.
    if type(error) not in (*CLASSES, OSError):
        text = f"{type(error).__name__}: {text}"
    answer: dict[str, Any] = {"text": text, "class": classify(error)}
    if isinstance(error, ObstacleError):
        answer["obstacle"] = {"index": error.index, "why": error.why, "fix": error.fix}
    return answer

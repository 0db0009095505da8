"""Keeps a job's work when its commit starves.

Lance waits twice as long after each race for a version number that it loses, and gives up after
30 seconds. Beside busy writers in a bucket, a few lost races are enough for that.
"""

from collections.abc import Callable
from typing import TypeVar

from . import guard

T = TypeVar("T")

ROUNDS = 5
# Either way Lance has seen that another commit took the number.
GAVE_UP = ("Too many concurrent writers", "Failed to commit the transaction after")


def persist(commit: Callable[[], T]) -> T:
    """The commit must leave the job's files in place when it fails."""
    for _ in range(ROUNDS - 1):
        try:
            return commit()
        except (OSError, RuntimeError) as error:
            if not any(text in str(error) for text in GAVE_UP):
                raise
        guard.confirm()
    return commit()

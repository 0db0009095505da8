"""Keeps the figures of the runs without lancekeeper, which no change to it can move."""

import json
from collections.abc import Callable
from typing import Any

from bench.checks import progress
from bench.run import HOME, arguments


def baseline(name: str, measure: Callable[[], Any]) -> Any:
    """With --reuse, return what the last full run measured. It must be fit for JSON."""
    args = arguments()
    path = HOME / "baselines" / f"{name}.json"
    if args.quick:
        return measure()
    if args.reuse and path.exists():
        progress(f"{name}: taken from an earlier run")
    else:
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())

"""One step of JSON comes in on each line, and one answer goes out."""

import json
import sys
from collections.abc import Callable
from typing import Any

Step = dict[str, Any]


def serve(run: Callable[[Step], list[str]]) -> None:
    answers = sys.stdout
    sys.stdout = sys.stderr
    for line in sys.stdin:
        answer: dict[str, Any] = {}
        try:
            answer["values"] = run(json.loads(line))
        except BaseException as error:  # a panic in Rust is no Exception
            answer["error"] = f"{type(error).__name__}: {error}"
        print(json.dumps(answer), file=answers, flush=True)

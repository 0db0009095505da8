"""Makes one round of upkeep for each line of input, and answers with its outcome."""

import json
import os
import sys
import time
from collections.abc import Callable


def serve(upkeep: Callable[[], None]) -> None:
    for _ in sys.stdin:
        start = time.process_time()
        outcome = "ok"
        try:
            upkeep()
        except (OSError, RuntimeError) as error:
            outcome = str(error)[:300]
        print(json.dumps({"outcome": outcome, "cpu": time.process_time() - start}), flush=True)
    os._exit(0)  # an orderly exit can abort in Lance's threads

"""Has each Ray task leave a mark with its node's name, and wait where the test says."""

import os
import sys
import time
from pathlib import Path

if any(arg.endswith("default_worker.py") for arg in sys.orig_argv):
    import lance

    real_dataset = lance.dataset

    def dataset(*args, **kwargs):
        marks, node = Path(os.environ["RAY_TEST_MARKS"]), os.environ.get("NODE_NAME", "head")
        (marks / f"{node}.pid").write_text(str(os.getpid()))
        (marks / node).write_text(repr(kwargs["storage_options"]))
        # Or one node could get through all the tasks before the other has started any.
        while not ((marks / "head").exists() and (marks / "second").exists()):
            time.sleep(0.05)
        while node == "second" and (marks / "stall").exists():
            time.sleep(0.05)
        return real_dataset(*args, **kwargs)

    lance.dataset = dataset

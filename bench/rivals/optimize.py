"""lancedb's optimize(), with seven days' retention."""

import sys
from datetime import timedelta
from pathlib import Path

import lancedb
from rounds import serve

path = Path(sys.argv[1])
table = lancedb.connect(path.parent).open_table(path.stem)


def upkeep() -> None:
    table.checkout_latest()
    table.optimize(cleanup_older_than=timedelta(days=7))


serve(upkeep)

"""What four writers that never pause do to each other on a fast table, with no daemon at all.

Each deletes the 20 rows that it last added and two of the first fragment, and adds the 20 again.
So the table stays at a few fragments, and the writers commit as often as on one that is kept.
"""

from pathlib import Path

from bench.parts.writers import without_daemon
from bench.targets import Line


def lines(_binary: Path, scratch: Path, quick: bool) -> list[Line]:
    run = without_daemon("replace-own", scratch / "races.lance", 15 if quick else 300)
    failed = f"{len(run['failures'])} of {len(run['seconds']):,}"
    times = [Line(f"  {name}", f"{run[name] * 1e3:,.0f} ms") for name in ("p50", "p99", "max")]
    return [Line("races, with no daemon: failed writes", failed), *times]

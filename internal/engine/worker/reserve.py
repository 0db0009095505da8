"""Reserves fragment ids.

pylance has no call for that. But its commit of a compaction reserves them first, in a version
of their own, and that version stays if the rest fails.
"""

import json
from typing import Any

import lance
import lance.optimize

from . import guard, wire
from .errors import TableChangedError
from .races import persist

# No table has this fragment, so no rewrite of it can ever commit.
ABSENT = {"id": 2**32 - 2, "files": [], "physical_rows": 1}
# How a commit fails once it is past the reservation.
REWRITE_REFUSED = ("This Rewrite transaction", "does not contain a fragment")
MANIFEST_LAST_FRAGMENT = 11


def reserve(dataset: lance.LanceDataset, lost: Any, count: int) -> list[int]:
    """Lost is a rewrite that has lost. With its sources, Lance gives up before it writes a file."""
    blank = json.loads(lost.json()) | {"row_addrs": None}
    groups = [
        blank | {"new_fragments": [ABSENT | {"id": 0}] * count},
        blank | {"original_fragments": [ABSENT], "new_fragments": []},
    ]
    doomed = [lance.optimize.RewriteResult.from_json(json.dumps(group)) for group in groups]
    options: Any = {"defer_index_remap": False}
    guard.confirm()
    dataset.checkout_latest()
    start = dataset.version
    try:
        persist(lambda: lance.optimize.Compaction.commit(dataset, doomed, options))
    except OSError as error:
        if not past_reservation(error):
            raise
    dataset.checkout_latest()
    found = [v for v in range(start + 1, dataset.version + 1) if may_reserve(dataset, v, start)]
    if len(found) != 1:
        raise TableChangedError("another program reserved fragment ids at the same moment")
    first = last_fragment(dataset, found[0] - 1) + 1
    ids = list(range(first, last_fragment(dataset, found[0]) + 1))
    if len(ids) != count:
        raise RuntimeError(f"Lance reserved {len(ids)} fragment ids when asked for {count}")
    return ids


def past_reservation(error: OSError) -> bool:
    return any(text in str(error) for text in REWRITE_REFUSED)


def may_reserve(dataset: lance.LanceDataset, version: int, start: int) -> bool:
    transaction: Any = dataset.read_transaction(version)
    if transaction is None:
        return True
    # pylance has no class for a reservation.
    unnamed = type(transaction.operation) is lance.LanceOperation.BaseOperation
    return unnamed and transaction.read_version == start


def last_fragment(dataset: lance.LanceDataset, version: int) -> int:
    manifest = dataset.checkout_version(version)._ds.serialized_manifest()
    return dict(wire.integers(manifest))[MANIFEST_LAST_FRAGMENT]

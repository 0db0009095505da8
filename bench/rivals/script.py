"""The best upkeep that we can write with pylance 15's own calls.

Fresh fragments are merged before they are indexed. Each index gets a delta segment, and segments
merge like the digits of a counter. Small indexed fragments merge once there are many. A fragment
is rewritten for its deleted rows, and after each loss to a writer that waits twice as long.
"""

import sys
from typing import Any

import lance
from rounds import serve

SMALL_ROWS = 10_000
MOST_SMALL = 32
# So many segments of one size become one.
FAN_IN = 4
DELETED_RATIO = 0.1

dataset = lance.dataset(sys.argv[1])
losses = 0
rounds_to_wait = 0


def compact(fragments: list[Any], deleted_ratio: float = 1) -> bool:
    """Returns False if it lost to a writer."""
    chosen = {fragment.fragment_id for fragment in fragments}
    others = [f.fragment_id for f in dataset.get_fragments() if f.fragment_id not in chosen]
    try:
        dataset.optimize.compact_files(
            excluded_fragment_ids=others,
            materialize_deletions_threshold=deleted_ratio,
            compaction_mode="reencode",
        )
    except OSError as error:
        if "conflict" not in str(error):
            raise
        return False
    finally:
        dataset.checkout_latest()
    return True


def segments() -> list[Any]:
    """All indices have the same."""
    return dataset.describe_indices()[0].segments


def segments_to_merge(fresh_rows: int) -> int:
    rows = {fragment.fragment_id: fragment.count_rows() for fragment in dataset.get_fragments()}
    sizes = [sum(rows.get(f, 0) for f in segment.fragment_ids) for segment in segments()]
    merged = fresh_rows
    count = 0
    while len(sizes) >= FAN_IN - 1 and max(sizes[1 - FAN_IN :]) < 2 * merged:
        merged += sum(sizes[1 - FAN_IN :])
        del sizes[1 - FAN_IN :]
        count += FAN_IN - 1
    return count


def fresh() -> list[Any]:
    covered = {f for segment in segments() for f in segment.fragment_ids}
    return [fragment for fragment in dataset.get_fragments() if fragment.fragment_id not in covered]


def reclaim() -> None:
    global losses, rounds_to_wait
    fragments = dataset.get_fragments()
    wasteful = [f for f in fragments if f.num_deletions > DELETED_RATIO * f.physical_rows]
    large = [f for f in wasteful if f.physical_rows >= SMALL_ROWS]
    rounds_to_wait -= 1
    if large and rounds_to_wait <= 0:
        losses = 0 if compact(large, DELETED_RATIO) else losses + 1
        rounds_to_wait = 2 ** (losses + 2) if losses else 0


def upkeep() -> None:
    dataset.checkout_latest()
    compact(fresh())
    rows = sum(fragment.count_rows() for fragment in fresh())
    if rows:
        dataset.optimize.optimize_indices(num_indices_to_merge=segments_to_merge(rows))
    small = [f for f in dataset.get_fragments() if f.physical_rows < SMALL_ROWS]
    if len(small) > MOST_SMALL:
        compact(small)
    reclaim()


serve(upkeep)

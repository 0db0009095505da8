"""Rewrites chosen runs of fragments."""

from functools import partial
from typing import Any

import lance
from lance.optimize import Compaction

from . import release
from .coverage import require_indices_to_follow
from .jobs import job
from .remap import check_rebuild_support
from .table import Result, Table
from .tasks import execute, run_planned

NO_LIMIT = 1 << 50
CONFIG_PREFIX = "lance.compaction."


@job
def compact(table: Table, groups: list[dict[str, Any]], defer: bool) -> Result:
    if defer:
        check_rebuild_support()
    dataset = table.open()
    require_indices_to_follow(dataset, [f for group in groups for f in group["fragments"]])
    rows = {fragment.fragment_id: fragment.physical_rows for fragment in dataset.get_fragments()}
    tasks = [task for group in groups for task in plan(dataset, rows, group, defer)]
    results = execute(table, "compacting", [partial(run_planned, task) for task in tasks])
    # Without the options the commit would remap at once.
    Compaction.commit(dataset, results, {"defer_index_remap": defer})
    return {"version": dataset.version}


def plan(
    dataset: lance.LanceDataset, rows: dict[int, int], group: dict[str, Any], defer: bool
) -> list[Any]:
    """Makes Lance plan one task for the group, by excluding every other fragment."""
    wanted = group["fragments"]
    options: Any = {
        "excluded_fragment_ids": list(rows.keys() - wanted),
        "target_rows_per_fragment": sum(rows[fragment] for fragment in wanted) + 1,
        "materialize_deletions": True,
        "materialize_deletions_threshold": 0.0,
        "defer_index_remap": defer,
        "compaction_mode": "try_binary_copy" if group["copy"] else "reencode",
        "batch_size": group["batch_rows"],
        "io_buffer_size": 256 << 20,
        # An omitted limit would come from the table's own configuration.
        "max_bytes_per_file": NO_LIMIT,
        "max_source_fragments": len(wanted),
        "max_source_rows": NO_LIMIT,
    }
    if release.COMPACTS_BY_SCOPE:
        options |= {"scope": "rewrite_fragments", "min_bytes_per_file": NO_LIMIT}
    keys = sorted(key for key in dataset.config() if key.startswith(CONFIG_PREFIX))
    # Any limit of bytes needs the sizes of files, which old writers did not record.
    if CONFIG_PREFIX + "max_source_bytes" in keys:
        options["max_source_bytes"] = NO_LIMIT
    # Files of a second version would lock older clients out.
    if CONFIG_PREFIX + "data_storage_version" in keys:
        options["data_storage_version"] = dataset.data_storage_version
    advice = f"; change or remove the table's {', '.join(keys)} with update_config" if keys else ""
    try:
        tasks = Compaction.plan(dataset, options).tasks
    except (ValueError, OSError) as error:
        if keys and "Invalid user input" in str(error):
            raise ValueError(f"{error}{advice}") from error
        raise
    planned = [[fragment.id for fragment in task.fragments] for task in tasks]
    if planned != [wanted]:
        raise RuntimeError(
            f"Lance planned {planned} when asked to compact fragments {wanted}{advice}"
        )
    return tasks

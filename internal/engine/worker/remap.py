"""Settles deferred compactions.

pylance has no call that remaps an index. Its distributed optimizer, though, has a
task that builds a segment over given fragments just like an existing segment:
same tokenizer, same centroids, whatever the type. The task can also merge a segment
with nothing, which writes its entries as readers see them, with the new addresses.
Such a task can be made only from JSON, whose layout Lance does not promise to keep.
"""

import base64
import json
import uuid
from functools import partial
from typing import Any

import lance
import lance.optimize

from . import guard, release, reuse
from .errors import TableChangedError
from .jobs import job
from .races import persist
from .table import Result, Table
from .tasks import execute

# A segment's manifest entry with nothing but a UUID, for trying out the layout.
BLANK_SEGMENT = "0a120a10" + "00" * 16


def build_task(header: Result, like: str, fragments: list[int], merged: list[str]) -> Any:
    task = header | {
        "fragments": fragments,
        "reference": like,
        "old_segments": merged,
        "num_indices_to_merge": len(merged),
        "enable_partition_rebalancing": False,
        "retrain": False,
    }
    return lance.optimize.OptimizeIndexTask.from_json(json.dumps(task))


def check_rebuild_support() -> None:
    """Keeps us from deferring a remap that this release could not finish."""
    header = {"plan_id": str(uuid.uuid4()), "read_version": 1, "group": 0}
    try:
        build_task(header, BLANK_SEGMENT, [0], [])
    except (AttributeError, ValueError, OSError) as error:
        raise RuntimeError(
            f"pylance {lance.__version__} cannot rebuild index segments for lancekeeper "
            f"({error}); set defer_index_remap to false or run 'lancekeeper engine install'"
        ) from error


def rebuild(
    header: Result, like: str, segment: dict[str, Any], dataset: lance.LanceDataset, _: Any
) -> Any:
    """Builds a segment's replacement."""
    if segment["translate"]:
        task = build_task(header, like, [], [like])
    else:
        task = build_task(header, like, segment["rebuild"], [])
    built = task.execute(dataset)
    if built is None:
        raise RuntimeError(f"Lance built nothing in place of segment {segment['uuid']}")
    return built


@job
def rebuild_segments(table: Table, segments: list[dict[str, Any]]) -> Result:
    dataset = table.open()
    plan_id = str(uuid.uuid4())
    headers = [
        {"plan_id": plan_id, "read_version": table.version, "group": group}
        for group in range(len(segments))
    ]
    entries = [base64.b64decode(segment["metadata"]).hex() for segment in segments]
    stale = [i for i, segment in enumerate(segments) if segment["rebuild"]]
    tasks = [partial(rebuild, headers[i], entries[i], segments[i]) for i in stale]
    for i, built in zip(stale, execute(table, "remapping", tasks), strict=True):
        entries[i] = json.loads(built.json())["segment"]
    results: list[Any] = []
    for header, entry, segment in zip(headers, entries, segments, strict=True):
        # A kept segment replaces itself, which holds its place in the order.
        result = header | {"segment": entry, "replaces": [segment["uuid"]]}
        results.append(lance.optimize.IndexSegmentResult.from_json(json.dumps(result)))
    persist(lambda: lance.optimize.OptimizeIndices.commit(dataset, results))
    committed: Any = dataset.read_transaction(dataset.version)
    new = {index.uuid for index in committed.operation.new_indices}
    return {
        "version": dataset.version,
        "segments": list(new - {segment["uuid"] for segment in segments}),
    }


@job
def drop_reuse(table: Table, proven: list[str]) -> Result:
    dataset = table.open(latest=True)
    checked = dataset.version
    present = {s.uuid for index in release.indices(dataset) for s in index.segments}
    if not present <= set(proven):
        raise TableChangedError("the indices changed before the reuse index could be dropped")
    guard.confirm()
    persist(lambda: dataset.drop_index(reuse.NAME))
    return {"version": dataset.version, "checked": checked}

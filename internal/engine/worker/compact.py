"""Rewrites chosen runs of fragments."""

import base64
import json
from functools import cache, partial
from typing import Any

import lance
from lance import LanceOperation
from lance.optimize import Compaction, CompactionTask

from . import carry, release
from .coverage import require_indices_to_follow
from .errors import TableChangedError
from .jobs import job
from .remap import check_rebuild_support
from .reserve import past_reservation
from .table import Result, Table
from .tasks import execute, run_planned

NO_LIMIT = 1 << 50
CONFIG_PREFIX = "lance.compaction."


@job
def compact(
    table: Table, groups: list[dict[str, Any]], defer: bool, carries: bool, reuse: str | None
) -> Result:
    if defer:
        check_rebuild_support()
    dataset = table.open()
    require_indices_to_follow(dataset, [f for group in groups for f in group["fragments"]])
    planner = Planner(dataset, defer)
    tasks = [planner.task(group) for group in groups]
    rewrites = execute(table, "compacting", [partial(run_planned, task) for task in tasks])
    intact = untouched(table, dataset, groups)
    if not carries or len(intact) == len(groups):
        try:
            return commit(table, dataset, rewrites, intact, defer)
        except OSError as error:
            # Where the reservation fails, Lance removes the output.
            if not (carries and past_reservation(error)):
                raise
    return carry.commit(table, rewrites, defer, base64.b64decode(reuse or ""))


def untouched(table: Table, planned: lance.LanceDataset, groups: list[dict[str, Any]]) -> list[int]:
    """Returns the groups that have lost no row. The others would take the whole commit down."""
    if planned.latest_version == planned.version:
        return list(range(len(groups)))
    latest = table.open(latest=True)

    def rows(dataset: lance.LanceDataset, group: dict[str, Any]) -> list[int | None]:
        fragments = map(dataset.get_fragment, group["fragments"])
        return [None if fragment is None else fragment.count_rows() for fragment in fragments]

    return [i for i, group in enumerate(groups) if rows(planned, group) == rows(latest, group)]


def commit(
    table: Table, dataset: lance.LanceDataset, rewrites: list[Any], chosen: list[int], defer: bool
) -> Result:
    if not chosen:
        raise TableChangedError("a writer deleted rows from the fragments during their compaction")
    rewrites = [rewrites[number] for number in chosen]
    if defer and needs_no_record(dataset, rewrites):
        dataset = commit_unrecorded(table, dataset, rewrites)
    else:
        release.commit_compaction(dataset, rewrites, defer)
    return {"version": dataset.version, "groups": chosen}


def needs_no_record(dataset: lance.LanceDataset, rewrites: list[Any]) -> bool:
    """Is set where Lance would add to the reuse index in vain, and so empty the readers' caches."""
    if not release.RECORDS_EVERY_MOVE or not carry.reuse_ids(dataset):
        return False
    sources = {source.id: source for rewrite in rewrites for source in rewrite.original_fragments}
    return not carry.coverage(dataset, sources)


def commit_unrecorded(
    table: Table, dataset: lance.LanceDataset, rewrites: list[Any]
) -> lance.LanceDataset:
    """Lance numbers the output, and refuses the commit if an index has taken the rows meanwhile."""
    groups = [LanceOperation.RewriteGroup(r.original_fragments, r.new_fragments) for r in rewrites]
    return lance.LanceDataset.commit(
        dataset,
        LanceOperation.Rewrite(groups, []),
        read_version=dataset.version,
        storage_options=table.storage_options,
    )


class Planner:
    """Has Lance plan each task, since only it knows which fragments its indices let merge."""

    def __init__(self, dataset: lance.LanceDataset, defer: bool) -> None:
        self.dataset = dataset
        self.defer = defer
        self.rows = {f.fragment_id: f.physical_rows for f in dataset.get_fragments()}
        self.keys = sorted(key for key in dataset.config() if key.startswith(CONFIG_PREFIX))
        self.advice = ""
        if self.keys:
            self.advice = (
                f"; change or remove the table's {', '.join(self.keys)} with update_config"
            )
        self.longest_runs = cache(self.plan_longest_runs)

    def task(self, group: dict[str, Any]) -> Any:
        wanted = group["fragments"]
        sizes = {
            "target_rows_per_fragment": sum(self.rows[fragment] for fragment in wanted) + 1,
            "batch_size": group["batch_rows"],
        }
        if release.EXCLUDES_FRAGMENTS:
            others = list(self.rows.keys() - wanted)
            copy = group["copy"] and release.COPIES_PAGES
            plan = self.plan(sizes | {"excluded_fragment_ids": others}, copy=copy)
            tasks = plan.tasks
            if not tasks and len(wanted) == 1:
                tasks = [self.lone_task(plan, wanted[0])]
        else:
            tasks = cut_out(self.longest_runs(), wanted, sizes)
        planned = [fragment_ids(task) for task in tasks]
        if planned != [wanted]:
            raise RuntimeError(
                f"Lance planned {planned} when asked to compact fragments {wanted}{self.advice}"
            )
        return tasks[0]

    def lone_task(self, plan: Any, number: int) -> Any:
        """Lance plans none for a fragment whose only waste is in dead columns."""
        fragment: Any = self.dataset.get_fragment(number)
        task = {
            "task": {"fragments": [fragment.metadata.to_json()]},
            "read_version": self.dataset.version,
            "options": json.loads(plan.json())["options"],
        }
        return CompactionTask.from_json(json.dumps(task))

    def plan_longest_runs(self) -> list[Result]:
        tasks = self.plan({"target_rows_per_fragment": NO_LIMIT}, copy=False).tasks
        return [json.loads(task.json()) for task in tasks]

    def plan(self, chosen: dict[str, Any], *, copy: bool) -> Any:
        options = chosen | {
            "materialize_deletions": True,
            "materialize_deletions_threshold": 0.0,
            "defer_index_remap": self.defer,
            "compaction_mode": "try_binary_copy" if copy else "reencode",
            "io_buffer_size": 64 << 20,
            # What is omitted would come from the table's own configuration.
            "scope": "rewrite_fragments",
            "min_bytes_per_file": NO_LIMIT,
            "max_bytes_per_file": NO_LIMIT,
            "max_source_fragments": len(self.rows),
            "max_source_rows": NO_LIMIT,
        }
        # Any limit of bytes needs the sizes of files, which old writers did not record.
        if CONFIG_PREFIX + "max_source_bytes" in self.keys:
            options["max_source_bytes"] = NO_LIMIT
        # Files of a second version would lock older clients out.
        if CONFIG_PREFIX + "data_storage_version" in self.keys:
            options["data_storage_version"] = self.dataset.data_storage_version
        try:
            return Compaction.plan(self.dataset, release.compaction_options(options))
        except (ValueError, OSError) as error:
            if self.keys and "Invalid user input" in str(error):
                raise ValueError(f"{error}{self.advice}") from error
            raise


def fragment_ids(task: Any) -> list[int]:
    # On stable row ids, some releases cannot give task.fragments.
    return [fragment["id"] for fragment in json.loads(task.json())["task"]["fragments"]]


def cut_out(runs: list[Result], wanted: list[int], sizes: dict[str, int]) -> list[Any]:
    """Returns tasks for the wanted fragments alone, one for each run that has any."""
    members = set(wanted)
    tasks = []
    for run in runs:
        fragments = [f for f in run["task"]["fragments"] if f["id"] in members]
        if fragments:
            task = run | {"task": {"fragments": fragments}, "options": run["options"] | sizes}
            tasks.append(CompactionTask.from_json(json.dumps(task)))
    return tasks

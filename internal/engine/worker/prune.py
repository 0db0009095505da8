"""Removes chosen versions."""

from dataclasses import replace
from typing import Any

import lance

from . import guard
from .jobs import job
from .table import Result, Table

ALL_FILES = 1 << 40


def selection(versions: list[int]) -> dict[str, Any]:
    # With no versions named, Lance would fall back to an age of its own.
    if not versions:
        raise ValueError("no versions to prune")
    return {"versions": versions, "error_if_tagged_old_versions": False, "delete_unverified": False}


def open_for_cleanup(table: Table) -> lance.LanceDataset:
    dataset = table.open(latest=True)
    # Lance finds the files that branches need by comparing their base with the table's URI.
    if table.pin and dataset.branches.list():
        return replace(table, pin=None).open(latest=True)
    return dataset


@job
def explain_prune(table: Table, versions: list[int]) -> list[Result]:
    dataset = table.open(latest=True)
    plan = dataset.explain_cleanup_old_versions(
        **selection(versions), include_files=True, max_files=ALL_FILES
    )
    # Lance gives each path from the top of the disk or the bucket.
    depth = table.uri.split("://")[-1].count("/")
    return [
        {
            "name": file.path.split("/", depth)[depth],
            "bytes": file.size_bytes,
            "uncommitted": file.unverified,
        }
        for file in plan.candidate_files
    ]


@job
def prune(table: Table, versions: list[int], per_second: int = 0) -> Result:
    chosen = selection(versions)
    dataset = open_for_cleanup(table)
    guard.confirm()
    stats = dataset.cleanup_old_versions(**chosen, delete_rate_limit=per_second or None)
    if stats.failed_deletes:
        raise OSError(f"{stats.failed_deletes} files could not be deleted; check their permissions")
    return {"versions": stats.old_versions, "bytes": stats.bytes_removed}


@job
def seal(table: Table, fragments: list[int] | None) -> Result:
    fragments = fragments or []
    dataset = table.open()
    live = {fragment.fragment_id: fragment.metadata for fragment in dataset.get_fragments()}
    changed = [live[number] for number in fragments if number in live]
    removed = [number for number in fragments if number not in live]
    operation = lance.LanceOperation.Delete(changed, removed, "false")
    guard.confirm()
    sealed = lance.LanceDataset.commit(
        dataset, operation, read_version=dataset.version, storage_options=table.storage_options
    )
    return {"version": sealed.version}

"""Commits a rewrite that has lost to deletes, by deleting the same rows from its output.

An update that moves rows deletes them where they were, so it counts as a delete.
The commit names the latest version as the one it has read, which skips Lance's own check of the
versions before. So whatever else has happened to a source, or to an index over it, is found here.
"""

import secrets
import tempfile
from dataclasses import replace
from functools import partial
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from lance import LanceOperation
from lance.fragment import DeletionFile

from . import guard, release, reuse
from .errors import TableChangedError
from .races import persist
from .reserve import past_reservation, reserve
from .table import Result, Table

# A try reads and writes only deletion files, so even this many cost less than a large rewrite.
TRIES = 200
DELETIONS = pa.schema([pa.field("row_id", pa.uint32(), nullable=False)])


class Move:
    """One rewrite, followed from version to version."""

    def __init__(self, number: int, rewrite: Any, planned: lance.LanceDataset) -> None:
        self.number = number
        self.rewrite = rewrite
        self.sources = {source.id: source for source in rewrite.original_fragments}
        self.coverage = coverage(planned, self.sources)
        # A rewrite keeps the order of rows, so these are the output's, one by one.
        self.moved = live_offsets(planned, list(self.sources))
        self.deleted = {n: np.zeros(len(offsets), bool) for n, offsets in self.moved.items()}
        # The sources that the table had when it was last seen.
        self.present = dict(self.sources)
        self.new_id = 0
        self.record = b""
        # The output's deletion file, until more rows are deleted.
        self.deletions: Any = None

    def fits_output(self) -> bool:
        rows = sum(len(offsets) for offsets in self.moved.values())
        return [fragment.physical_rows for fragment in self.rewrite.new_fragments] == [rows]

    def follow(self, latest: lance.LanceDataset, seen: int) -> bool:
        """Returns False if more has happened since the version seen than can be carried."""
        fragments = [latest.get_fragment(number) for number in self.sources]
        present = {f.fragment_id: f.metadata for f in fragments if f is not None}
        gone = self.present.keys() - present.keys()
        if not present or gone and not gone <= emptied(latest, seen):
            return False
        if coverage(latest, self.sources) != self.coverage:
            return False
        changed = [n for n, fragment in present.items() if fragment != self.present.get(n)]
        if any(bare(present[n]) != bare(self.sources[n]) for n in changed):
            return False
        for number, offsets in live_offsets(latest, changed).items():
            live = np.zeros(present[number].physical_rows, bool)
            live[offsets] = True
            kept = live[self.moved[number]]
            if np.count_nonzero(kept) != len(offsets):  # a restore has brought rows back
                return False
            self.deleted[number] = ~kept
        for number in gone:
            self.deleted[number][:] = True
        if changed or gone:
            self.deletions = None
        self.present = present
        return True

    def carried(self) -> Any:
        return np.flatnonzero(np.concatenate([self.deleted[n] for n in self.sources]))

    def group(self, latest: lance.LanceDataset) -> Any:
        if self.deletions is None:
            self.deletions = write_deletions(latest, self.new_id, self.carried())
        output = replace(
            self.rewrite.new_fragments[0], id=self.new_id, deletion_file=self.deletions
        )
        return LanceOperation.RewriteGroup(list(self.present.values()), [output])


def commit(table: Table, rewrites: list[Any], defer: bool, earlier_reuse: bytes) -> Result:
    """Leaves out the rewrites that cannot be carried."""
    planned = table.open()
    latest = table.open()
    moves = [Move(number, rewrite, planned) for number, rewrite in enumerate(rewrites)]
    moves = follow([move for move in moves if move.fits_output()], planned, latest)
    for move, new_id in zip(moves, reserve_for(table, moves, rewrites), strict=True):
        move.new_id = new_id
        if defer:
            move.record = reuse.group(move.rewrite, new_id)
    for _ in range(TRIES):
        # Asking first keeps short the time in which another delete can come between.
        guard.confirm()
        moves = follow(moves, planned, latest)
        entry = reuse_entry(moves, planned, defer, earlier_reuse)
        operation = LanceOperation.Rewrite([move.group(latest) for move in moves], [], entry)
        options: Any = {"read_version": latest.version, "storage_options": table.storage_options}
        try:
            after = persist(partial(lance.LanceDataset.commit, latest, operation, **options))
        except OSError as error:
            if past_reservation(error):
                continue
            raise
        return {
            "version": after.version,
            "groups": [move.number for move in moves],
            "carried": sum(len(move.carried()) for move in moves),
        }
    raise TableChangedError(f"writers deleted more rows during each of {TRIES} tries to commit")


def reserve_for(table: Table, moves: list[Move], rewrites: list[Any]) -> list[int]:
    touched = [move.rewrite for move in moves if move.present != move.sources]
    return reserve(table.open(), (touched or rewrites)[0], len(moves))


def follow(
    moves: list[Move], planned: lance.LanceDataset, latest: lance.LanceDataset
) -> list[Move]:
    """Brings latest up to date, and returns the moves that can still be committed."""
    seen = latest.version
    latest.checkout_latest()
    if latest.lance_schema != planned.lance_schema:
        raise TableChangedError("the table's columns changed during the compaction")
    if reuse_ids(latest) != reuse_ids(planned):
        raise TableChangedError("the reuse index changed during the compaction")
    moves = [move for move in moves if move.follow(latest, seen)]
    if not moves:
        raise TableChangedError("writers changed the fragments in another way than by deleting")
    return moves


def reuse_entry(moves: list[Move], planned: lance.LanceDataset, defer: bool, earlier: bytes) -> Any:
    """Like Lance, records all of the moves if an index has rows of any."""
    if planned.has_stable_row_ids or not any(move.coverage for move in moves):
        return None
    if not defer:
        raise ValueError("deletes cannot be carried onto indexed rows unless the remap is deferred")
    return reuse.entry(earlier, {move.new_id: move.record for move in moves}, planned.version)


def reuse_ids(dataset: lance.LanceDataset) -> list[str]:
    return [x.segments[0].uuid for x in release.indices(dataset) if x.name == reuse.NAME]


def coverage(dataset: lance.LanceDataset, sources: dict[int, Any]) -> dict[str, list[int]]:
    """Gives the sources that each segment names, for those that name any."""
    named = {}
    for index in release.indices(dataset):
        for segment in index.segments:
            fragments = list(segment.fragment_ids.intersection(sources))
            if fragments:
                named[segment.uuid] = fragments
    return named


def bare(fragment: Any) -> Any:
    return replace(fragment, deletion_file=None)


def emptied(latest: lance.LanceDataset, seen: int) -> set[int]:
    """Returns the fragments whose last row was deleted after the version seen."""
    removed: set[int] = set()
    for version in range(seen + 1, latest.version + 1):
        try:
            operation = getattr(latest.read_transaction(version), "operation", None)
        except (OSError, ValueError) as error:
            raise TableChangedError(f"version {version} cannot be read: {error}") from error
        if isinstance(operation, LanceOperation.Delete):
            removed.update(operation.deleted_fragment_ids)
        elif isinstance(operation, LanceOperation.Update):
            removed.update(operation.removed_fragment_ids)
    return removed


def live_offsets(dataset: lance.LanceDataset, ids: list[int]) -> dict[int, Any]:
    if not ids:
        return {}
    fragments: Any = [dataset.get_fragment(number) for number in ids]
    scanner = dataset.scanner(
        columns=[], with_row_address=True, fragments=fragments, batch_size=1 << 20
    )
    addresses = np.sort(scanner.to_table()["_rowaddr"].to_numpy(), kind="stable")
    offsets = {}
    for number in ids:
        bounds = np.array([number << 32, number + 1 << 32], np.uint64)
        start, end = np.searchsorted(addresses, bounds)
        offsets[number] = addresses[start:end].astype(np.uint32)
    return offsets


def write_deletions(dataset: lance.LanceDataset, fragment_id: int, offsets: Any) -> Any:
    if len(offsets) == 0:
        return None
    deletions = DeletionFile(dataset.version, secrets.randbits(63), "array", len(offsets))
    name: Any = deletions.path(fragment_id)
    guard.report_files([name])
    with tempfile.NamedTemporaryFile() as local:
        with pa.ipc.new_file(local.name, DELETIONS) as writer:
            writer.write_table(pa.table([pa.array(offsets, pa.uint32())], schema=DELETIONS))
        dataset.new_file_session().upload_file(local.name, name)
    return deletions

"""Checks rewrites and whole versions. Problems name no value, since rows may be secret."""

import random
from collections.abc import Iterator
from typing import Any

import lance
import pyarrow as pa

from .blobs import BlobColumn, blob_columns, same_payload, touch_payloads
from .findings import DamageError, Findings, UncheckedError
from .jobs import job
from .lookups import check_indices
from .table import Result, Table
from .values import same

SAMPLED_SOURCES = 3
SAMPLED_GROUPS = 8
BATCH_BYTES = 16 << 20
MOST_BATCH_ROWS = 8192


@job
def verify(
    table: Table,
    compactions: list[int] | None,
    rows: str,
    lookups: list[dict[str, Any]] | None,
    vocabulary: bool,
) -> Result:
    dataset = table.open()
    findings = Findings()
    for version in compactions or []:
        with findings.checking(f"version {version}"):
            compare_compaction(table, dataset, version)
    if rows:
        check_fragments(findings, dataset, rows == "all")
    if lookups:
        check_indices(findings, dataset, lookups, vocabulary)
    if findings.problems:
        # Files go with their version, or their table, and that is no damage.
        table.open()
    return findings.result()


def check_fragments(findings: Findings, dataset: lance.LanceDataset, whole: bool) -> None:
    blobs = blob_columns(dataset)
    for fragment in dataset.get_fragments():
        with findings.checking(f"fragment {fragment.fragment_id}"):
            read_fragment(fragment, whole)
            for column in blobs:
                touch_payloads(dataset, fragment, column)


def read_row(fragment: Any, offset: int) -> pa.Table:
    return fragment.scanner(offset=offset, limit=1, with_row_address=True).to_table()


def read_fragment(fragment: Any, whole: bool) -> None:
    # Unlike the manifest's figures, this is right for the oldest writers too.
    listed = fragment.count_rows()
    if listed == 0:
        return
    if whole:
        row_bytes = sum(f.file_size_bytes or 0 for f in fragment.metadata.files) // listed
        batch_rows = min(max(BATCH_BYTES // (row_bytes + 1), 1), MOST_BATCH_ROWS)
        found = sum(batch.num_rows for batch in fragment.to_batches(batch_size=batch_rows))
    else:
        found = listed - 1 + read_row(fragment, listed - 1).num_rows
    if found != listed:
        raise DamageError(f"it gives {found} rows, and the manifest lists {listed}")


def compare_compaction(table: Table, dataset: lance.LanceDataset, version: int) -> None:
    try:
        compare_versions(dataset.checkout_version(version - 1), dataset.checkout_version(version))
    except (ValueError, OSError):
        # A cleanup may have taken the older version, and its files with it.
        Table(table.uri, version - 1, table.storage_options).open()
        raise


def compare_versions(before: lance.LanceDataset, after: lance.LanceDataset) -> None:
    """A compaction keeps the order of rows, so they are compared by position."""
    was = before.count_rows()
    now = after.count_rows()
    transaction: Any = after.read_transaction(after.version)
    if transaction is None or not isinstance(transaction.operation, lance.LanceOperation.Rewrite):
        raise UncheckedError("Lance has no record of a compaction in it")
    if was != now:
        raise DamageError(f"the compaction turned {was} rows into {now}")
    # A transaction may leave it to the commit to number its new fragments.
    by_file = {f.metadata.files[0].path: f for f in after.get_fragments()}
    blobs = blob_columns(before)
    groups = transaction.operation.groups
    for group in random.sample(groups, min(len(groups), SAMPLED_GROUPS)):
        sources = list(starts([before.get_fragment(old.id) for old in group.old_fragments]))
        targets = list(starts([by_file[new.files[0].path] for new in group.new_fragments]))
        for start, source, offset in picks(sources):
            base, target = [x for x in targets if x[0] <= start + offset][-1]
            old = read_row(source, offset)
            new = read_row(target, start + offset - base)
            for column in differences(blobs, before, old, after, new):
                pair = f"fragment {target.fragment_id} differs from {source.fragment_id}"
                raise DamageError(f"{pair} in column {column!r}")


def starts(fragments: list[Any]) -> Iterator[tuple[int, Any]]:
    """Yields the fragments that have rows, each with the position of its first."""
    position = 0
    for fragment in fragments:
        rows = fragment.count_rows()
        if rows:
            yield position, fragment
            position += rows


def picks(sources: list[tuple[int, Any]]) -> Iterator[tuple[int, Any, int]]:
    """Yields sources, each with the offset of a row to compare."""
    if not sources:
        return
    # The last row shows a shift anywhere before it.
    start, last = sources[-1]
    yield start, last, last.count_rows() - 1
    others = sources[:-1] or sources
    for start, source in random.sample(others, min(len(others), SAMPLED_SOURCES - 1)):
        yield start, source, random.randrange(source.count_rows())


def differences(
    blobs: list[BlobColumn],
    before: lance.LanceDataset,
    old: pa.Table,
    after: lance.LanceDataset,
    new: pa.Table,
) -> Iterator[str]:
    """Yields the columns in which two rows differ."""
    for i, field in enumerate(old.schema):
        if field.name != "_rowaddr" and not same(field, old[i], new[i]):
            yield field.name
    old_address = old["_rowaddr"][0].as_py()
    new_address = new["_rowaddr"][0].as_py()
    for column in blobs:
        if not same_payload(column, before, old_address, after, new_address):
            yield ".".join(column.path)

"""Finds out how a table is used, for advice. It changes nothing."""

import uuid
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .jobs import job
from .table import Result, Table

LARGE_SAMPLE, SMALL_SAMPLE = 20_000, 1000
# A bitmap has one entry for each value, and pays where each has many rows.
ROWS_PER_VALUE = 20


@job
def try_index(table: Table, column: str) -> Result:
    dataset = table.open()
    rows = dataset.count_rows()
    count = min(rows, LARGE_SAMPLE)
    # Neighbours, since a segment covers rows that were written together.
    scanner = dataset.scanner(columns={"value": column}, offset=rows - count, limit=count)
    values = scanner.to_table()
    distinct = pc.count_distinct(values["value"]).as_py()
    kind = "BITMAP" if distinct * ROWS_PER_VALUE <= count else "BTREE"
    large = index_bytes(values, kind)
    small = index_bytes(values.slice(0, SMALL_SAMPLE), kind)
    per_row = max(large - small, 0) / max(count - SMALL_SAMPLE, 1)
    fixed = max(small - per_row * SMALL_SAMPLE, 0)
    return {"type": kind.lower(), "segment_bytes": fixed, "row_bytes": per_row}


def index_bytes(values: pa.Table, kind: Any) -> int:
    scratch = lance.write_dataset(values, f"memory://{uuid.uuid4()}")
    scratch.create_scalar_index("value", kind)
    return scratch.describe_indices()[0].total_size_bytes or 0


@job
def merge_keys(table: Table, versions: list[int]) -> list[str]:
    """A key has the same values in the rows that an upsert deleted as in those that it added."""
    dataset = table.open()
    keys = [field.name for field in dataset.schema if may_be_key(field.type)]
    inserts = False
    for version in versions:
        old, new = replaced_rows(dataset, version, keys)
        inserts = inserts or len(new) > len(old)
        keys = [key for key in keys if identifies(old[key], new[key])]
    # An update by a filter also keeps most columns, but it never adds a row.
    return keys if inserts or len(keys) == 1 else []


def may_be_key(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_string, pa.types.is_large_string
    return any(test(kind) for test in (*tests, pa.types.is_fixed_size_binary))


def identifies(old: Any, new: Any) -> bool:
    unique = pc.count_distinct(new).as_py() == len(new)
    return unique and pc.all(pc.is_in(old, new.combine_chunks())).as_py() is not False


def replaced_rows(dataset: lance.LanceDataset, version: int, columns: list[str]) -> Any:
    before, after = dataset.checkout_version(version - 1), dataset.checkout_version(version)
    known = {fragment.fragment_id: fragment.num_deletions for fragment in before.get_fragments()}
    now = {fragment.fragment_id: fragment.num_deletions for fragment in after.get_fragments()}
    touched = [number for number in known if now.get(number) != known[number]]
    gone = np.setdiff1d(addresses(before, touched), addresses(after, touched))
    fragments: Any = [after.get_fragment(number) for number in now.keys() - known.keys()]
    new = after.scanner(columns=columns, fragments=fragments).to_table()
    olds: Any = [before.get_fragment(number) for number in touched]
    old = before.scanner(columns=columns, fragments=olds, with_row_address=True).to_table()
    return old.filter(pc.is_in(old["_rowaddr"], pa.array(gone, pa.uint64()))), new


def addresses(dataset: lance.LanceDataset, ids: list[int]) -> Any:
    fragments: Any = [f for f in map(dataset.get_fragment, ids) if f is not None]
    scanner = dataset.scanner(columns=[], fragments=fragments, with_row_address=True)
    return scanner.to_table()["_rowaddr"].to_numpy()

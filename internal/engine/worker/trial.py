"""Plays the application of the self-test's scratch table."""

from typing import Any

import lance
import numpy as np
import pyarrow as pa

from .jobs import job
from .table import Table

DIMENSIONS = 8
WORDS = ["international", "evening", "organization", "harbour", "running"]


def rows(start: int, end: int) -> pa.Table:
    ids = range(start, end)
    numbers = np.random.default_rng(start).random(len(ids) * DIMENSIONS, dtype=np.float32)
    return pa.table(
        {
            "id": ids,
            "text": [f"{WORDS[i % len(WORDS)]} row{i}" for i in ids],
            "vector": pa.FixedSizeListArray.from_arrays(numbers, DIMENSIONS),
        }
    )


@job
def trial_append(table: Table, start: int, end: int) -> None:
    lance.write_dataset(rows(start, end), table.uri, mode="append" if start else "create")


@job
def trial_upsert(table: Table, start: int, end: int) -> None:
    merge = table.open().merge_insert("id")
    merge.when_matched_update_all().when_not_matched_insert_all().execute(rows(start, end))


@job
def trial_query(table: Table, end: int) -> None:
    """Requires each kind of query to find what it should among the ids below end."""
    dataset = table.open()

    def require(what: str, wanted: range, **query: Any) -> None:
        found = sorted(dataset.to_table(columns=["id"], **query)["id"].to_pylist())
        if found != list(wanted):
            raise ValueError(f"{what} gives {len(found)} rows, and not the {len(wanted)} written")

    require("a scan", range(end))
    require("a filter", range(7, end), filter="id >= 7")
    for i, word in enumerate(WORDS):
        require("a text search", range(i, end, len(WORDS)), full_text_query=word, limit=2 * end)
    nearest = {"column": "vector", "q": [0.5] * DIMENSIONS, "k": 2 * end, "nprobes": 1000}
    require("a vector search", range(end), nearest=nearest)

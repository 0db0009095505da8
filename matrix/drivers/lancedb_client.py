"""Carries out the workload's steps with LanceDB, on default handles."""

from typing import Any

import lancedb
import pyarrow as pa
from protocol import Step, serve

SCHEMA = pa.schema(
    [
        ("id", pa.int64()),
        ("stamp", pa.int64()),
        ("tag", pa.string()),
        ("text", pa.string()),
        ("vector", pa.list_(pa.float32(), 4)),
    ]
)
ALL = 1_000_000

handles: dict[str, Any] = {}


def rows(step: Step) -> pa.Table:
    return pa.Table.from_pylist(step["rows"], SCHEMA)


def ids(query: Any) -> list[str]:
    return [str(value) for value in query.limit(ALL).to_arrow()["id"].to_pylist()]


def build_indices(table: Any) -> None:
    table.create_fts_index("text", replace=True)
    table.create_scalar_index("id")
    table.create_scalar_index("tag", index_type="BITMAP")
    table.create_index(num_partitions=2, num_sub_vectors=4)


def nearest(table: Any, step: Step) -> list[str]:
    query = table.search(step["vector"]).nprobes(256).refine_factor(20).limit(10)
    if "where" in step:
        query = query.where(step["where"], prefilter=True)
    return [f"{row['id']} {row['_distance']:.0f}" for row in query.to_arrow().to_pylist()]


def handle(step: Step) -> Any:
    if step.get("fresh"):
        return lancedb.connect(step["dir"]).open_table("t")
    return handles[step["dir"]]


def run(step: Step) -> list[str]:
    if step["op"] == "create":
        handles[step["dir"]] = lancedb.connect(step["dir"]).create_table("t", rows(step))
        return []
    table = handle(step)
    match step["op"]:
        case "add":
            table.add(rows(step))
        case "update":
            table.update(where=step["where"], values={"tag": step["text"]})
        case "delete":
            table.delete(step["where"])
        case "upsert":
            merge = table.merge_insert("id").when_matched_update_all()
            merge.when_not_matched_insert_all().execute(rows(step))
        case "index":
            build_indices(table)
        case "optimize":
            table.optimize()
        case "count":
            return [str(table.count_rows(step["where"]))]
        case "scan":
            return [str(row) for row in table.search().limit(ALL).to_arrow().to_pylist()]
        case "filter":
            return ids(table.search().where(step["where"]).select(["id"]))
        case "match":
            return ids(table.search(step["text"], query_type="fts").select(["id"]))
        case "nearest":
            return nearest(table, step)
        case _:
            raise NotImplementedError(step["op"])
    return []


serve(run)

"""Writes small tables with every column type under every index that Lance builds on it.

Each table has one column for each type, and one index type. Its versions are told
in the result: a sound one, and one where each index claims rows that it does not hold.
"""

import dataclasses
import decimal
import json
import math
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from lance.indices import IndexConfig

ROWS = 6
ODD_NAMES = ["Mixed Case", "select", "it's", "naïve-名"]


def numbers(kind: pa.DataType, start: int, step: int = 1) -> pa.Array:
    values = pa.array([start + i * step for i in range(ROWS)])
    return values.cast(pa.int32() if kind.bit_width == 32 else pa.int64()).view(kind)


def scalars(n: int) -> dict[str, pa.Array]:
    """Returns columns whose values differ for n of 0 and 1."""
    span = range(n * ROWS, (n + 1) * ROWS)
    texts = pa.array([f"word{i} it's \\ 100% \0 é{i}" for i in span])
    columns = {"bool": pa.array([n == 1] * ROWS)}
    for bits in 8, 16, 32, 64:
        columns[f"int{bits}"] = pa.array([i - 2 ** (bits - 1) for i in span], f"int{bits}")
        columns[f"uint{bits}"] = pa.array([2**bits - 1 - i for i in span], f"uint{bits}")
    for bits in 16, 32, 64:
        kind = f"float{bits}"
        columns[kind] = pa.array(np.array([i / 3 + 0.1 for i in span], kind))
        columns[f"{kind}_nan"] = pa.array(np.array([[1.0, math.nan][n]] * ROWS, kind))
        columns[f"{kind}_zero"] = pa.array(np.array([[1.0, -0.0][n]] * ROWS, kind))
        columns[f"{kind}_inf"] = pa.array(np.array([[math.inf, -math.inf][n]] * ROWS, kind))
    columns["decimal128"] = pa.array(
        [decimal.Decimal(f"-{10**30 + i}.0000001") for i in span], pa.decimal128(38, 7)
    )
    columns["decimal256"] = pa.array(
        [decimal.Decimal(f"{10**60 + i}.5") for i in span], pa.decimal256(70, 2)
    )
    columns["decimal_hundreds"] = pa.array(
        [decimal.Decimal(100 * i) for i in span], pa.decimal128(20, -2)
    )
    for unit in "s", "ms", "us", "ns":
        start = 1_700_000_000_123_456_789 + n * ROWS
        if unit != "ns":
            start = 1_700_000_001 + n * ROWS
        columns[f"timestamp_{unit}"] = numbers(pa.timestamp(unit), start)
        columns[f"timestamp_{unit}_zone"] = numbers(pa.timestamp(unit, "Asia/Tokyo"), start)
        columns[f"duration_{unit}"] = numbers(pa.duration(unit), -start, -1)
        time = pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
        columns[f"time_{unit}"] = numbers(time, 1 + n * ROWS)
    columns["timestamp_offset"] = numbers(pa.timestamp("us", "+05:30"), n * ROWS)
    columns["year_30000"] = numbers(pa.timestamp("s"), 900_000_000_000 + n * ROWS)
    columns["date32"] = numbers(pa.date32(), n * ROWS - 800_000)
    columns["date64"] = numbers(pa.date64(), n * ROWS * 86_400_000, 86_400_000)
    for name in "string", "large_string", "string_view", "binary", "large_binary", "binary_view":
        columns[name] = texts.cast(getattr(pa, name)())
    columns["fixed_binary"] = pa.array([bytes([255, 0, i]) for i in span], pa.binary(3))
    columns["uuid"] = pa.array([bytes([i] * 16) for i in span], pa.binary(16)).cast(pa.uuid())
    columns["dictionary"] = texts.dictionary_encode()
    columns["dictionary_int"] = columns["int64"].dictionary_encode()
    columns["json"] = pa.array([json.dumps({"a": i, "b": [f"word{i}"]}) for i in span], pa.json_())
    columns["mostly_null"] = pa.array([f"rare{n} word{n}", f"other{n}"] + [None] * (ROWS - 2))
    return columns | dict.fromkeys(ODD_NAMES, texts)


def listed(values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(range(ROWS + 1), pa.int32()), values)


def every_column(n: int) -> pa.Table:
    columns = scalars(n)
    for name in (
        "string",
        "large_string",
        "int64",
        "uint8",
        "float32",
        "timestamp_ns",
        "fixed_binary",
    ):
        columns[f"list_{name}"] = listed(columns[name])
    texts = columns["string"]
    columns["large_list"] = pa.array(
        [[f"first{n} {i}", None, f"second{n}"] for i in range(ROWS)], pa.large_list(pa.string())
    )
    columns["fixed_list"] = pa.FixedSizeListArray.from_arrays(columns["float32_nan"], 1)
    columns["struct"] = pa.StructArray.from_arrays(
        [texts, columns["timestamp_ns"], columns["float64_nan"]], ["a.b", "When", "nan"]
    )
    columns["list_struct"] = listed(pa.StructArray.from_arrays([texts], ["text"]))
    columns["map"] = pa.array(
        [[("k", math.nan), ("l", n)]] * ROWS, pa.map_(pa.string(), pa.float64())
    )
    for name, values in columns.items():
        # Of a nested column, an index knows only the nulls.
        if n == 1 and pa.types.is_nested(values.type):
            columns[name] = values.take(pa.array([None, *range(1, ROWS)]))
    return pa.table(columns)


def vectors(n: int) -> pa.Table:
    rows = 256
    random = np.random.default_rng(n)

    def column(kind: str, count: int = rows) -> pa.Array:
        values = (random.random(count * 8) * 100 + 1).astype(kind)
        return pa.FixedSizeListArray.from_arrays(pa.array(values), 8)

    columns = {kind: column(kind) for kind in ("float16", "float32", "float64", "uint8")}
    columns["Mixed Case"] = column("float32")
    columns["struct"] = pa.StructArray.from_arrays([column("float32")], ["inner"])
    columns["multivector"] = pa.ListArray.from_arrays(
        range(0, 2 * rows + 1, 2), column("float32", 2 * rows)
    )
    unusable = [None, [0.0] * 8, [math.nan] * 8] * 85 + [[1.0] * 8]
    columns["mostly_unusable"] = (
        pa.array(unusable, pa.list_(pa.float32(), 8)) if n else column("float32")
    )
    return pa.table(columns)


def shapes(n: int) -> pa.Table:
    xy = pa.struct([pa.field("x", pa.float64(), False), pa.field("y", pa.float64(), False)])
    points = [{"x": n * 100 + i / 3, "y": -i / 7} for i in range(ROWS)]
    lines = [[point, {"x": point["x"] + 1, "y": 0.1}] for point in points]
    fields = [
        pa.field(name, kind, metadata={"ARROW:extension:name": f"geoarrow.{name}"})
        for name, kind in (("point", xy), ("linestring", pa.list_(pa.field("vertices", xy, False))))
    ]
    return pa.table([points, lines], pa.schema(fields))


def documents(n: int) -> pa.Table:
    span = range(n * ROWS, (n + 1) * ROWS)
    values: dict[str, list[Any]] = {
        "int": list(span),
        "float": [i + 0.5 for i in span],
        "text": [f"w{i}" for i in span],
    }
    return pa.table(
        {k: pa.array([json.dumps({"a": x}) for x in v], pa.json_()) for k, v in values.items()}
    )


def index_columns(table: pa.Table) -> list[str]:
    nested: dict[str, list[str]] = {
        "struct": ["struct.`a.b`", "struct.When", "struct.inner"],
        "list_struct": ["list_struct.text"],
    }
    return [*table.column_names, *(c for name in table.column_names for c in nested.get(name, []))]


def build(dataset: lance.LanceDataset, column: str, kind: str, options: dict[str, Any]) -> None:
    if kind.startswith("IVF"):
        metric = {"uint8": "hamming", "multivector": "cosine"}.get(column, "l2")
        dataset.create_index(column, kind, column, metric, num_partitions=2, **options)
    elif kind == "JSON":
        dataset.create_scalar_index(column, IndexConfig("json", options), column)
    else:
        if "document_granularity" in options:
            options = {"document_granularity": lance.query.DocumentGranularity.LIST_ELEMENT}
        dataset.create_scalar_index(column, kind, column, **options)


def write_indexed(path: str, kind: str, options: dict[str, Any]) -> dict[str, Any]:
    rows = {"RTREE": shapes, "JSON": documents, "IVF": vectors}.get(
        kind.split("_")[0], every_column
    )
    dataset = lance.write_dataset(rows(0), path)
    for column in index_columns(rows(0)):
        try:
            build(dataset, column, kind, options or {})
        except (TypeError, KeyError, ValueError, OSError, RuntimeError):
            continue  # Lance has no such index for the type
    dataset.insert(rows(1))
    held = dataset.describe_indices()
    appended = dataset.version
    dataset.optimize.optimize_indices(num_indices_to_merge=0)
    sound = dataset.version
    dataset.checkout_version(appended).restore()
    segments = [
        index
        for version in range(2, appended)
        for index in dataset.read_transaction(version).operation.new_indices
    ]
    assert len(segments) == len(held)
    claimed = [dataclasses.replace(segment, fragment_ids={0, 1}) for segment in segments]
    operation = lance.LanceOperation.CreateIndex(claimed, segments)
    faulty = lance.LanceDataset.commit(path, operation, read_version=dataset.latest_version)
    return {"sound": sound, "faulty": faulty.version, "indices": [index.name for index in held]}


def write_compacted(path: str) -> dict[str, Any]:
    """Returns a true compaction, and for each column one that changes its values."""
    dataset = lance.write_dataset(every_column(1), path, max_rows_per_file=ROWS // 2)
    rows = dataset.to_table()
    wrong = lance.write_dataset(every_column(0), path + ".other").to_table()
    changes = {name: wrong[name] for name in rows.column_names}
    changes["mostly_null"] = wrong["string"]
    for bits in 16, 32, 64:
        changes[f"float{bits}_zero"] = pa.array(np.zeros(ROWS, f"float{bits}"))
    old = [fragment.metadata for fragment in dataset.get_fragments()]
    dataset.optimize.compact_files()
    sound = dataset.version
    faulty = {}
    for name, values in changes.items():
        lance.dataset(path, version=1).restore()
        changed = rows.set_column(rows.column_names.index(name), rows.field(name), values)
        group = lance.LanceOperation.RewriteGroup(old, [lance.LanceFragment.create(path, changed)])
        operation = lance.LanceOperation.Rewrite([group], [])
        faulty[name] = lance.LanceDataset.commit(
            path, operation, read_version=dataset.latest_version
        ).version
    return {"sound": sound, "faulty": faulty}

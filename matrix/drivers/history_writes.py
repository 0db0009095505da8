"""The writes of histories.py. Each changes the model, and returns what to do to a table.

Left out is what a release gets wrong on any indexed row, whoever has indexed it.
"""

import copy
import time
from collections.abc import Callable
from random import Random
from typing import Any

import lance
import pyarrow as pa
from history_model import MAJOR, Model, Row, value

Write = Callable[[Any], Any]

INDICES = {
    "id": ["BTREE"],
    "number": ["BTREE", "BITMAP", "ZONEMAP", "BLOOMFILTER"],
    "tag": ["BITMAP", "BTREE"],
    "text": ["INVERTED"],
    "code": ["NGRAM"],
    "labels": ["LABEL_LIST"],
    "vector": ["IVF_FLAT"],
    "meta": ["BTREE"],
}


def nothing(_: Any) -> None:
    pass


def build(table: Any, column: str, kind: str) -> None:
    if column == "vector":
        table.create_index(column, kind, name=column, num_partitions=2, replace=True)
    else:
        path = "meta.field" if column == "meta" else column
        table.create_scalar_index(path, kind, name=column, replace=True)


class Writer:
    def __init__(self, random: Random, stable: bool) -> None:
        self.random = random
        self.stable = stable
        self.model = Model()
        self.ids = 0
        self.names = 0
        self.tagged: tuple[str, Model] | None = None

    def new_ids(self, count: int) -> list[int]:
        self.ids += count
        return list(range(self.ids - count, self.ids))

    def new_name(self) -> str:
        self.names += 1
        return f"name{self.names}"

    def some_ids(self) -> list[int]:
        """Gives a run of rows, which may empty a fragment, or scattered ones."""
        ids = sorted(self.model.rows)
        count = min(self.random.choice([1, 10, 40, 100]), len(ids) // 3)
        if self.random.random() < 0.5:
            return self.random.sample(ids, count)
        start = self.random.choice([0, self.random.randrange(len(ids)), len(ids) - count])
        return ids[start : start + count]

    def some_columns(self, allowed: Callable[[str], bool]) -> list[str]:
        others = [column for column in self.model.types if column != "id" and allowed(column)]
        return self.random.sample(others, 2)

    def batch(self, ids: list[int], columns: list[str] | None = None) -> pa.Table:
        types = self.model.types
        chosen = [c for c in types if columns is None or c == "id" or c in columns]
        rows: list[Row] = [{c: value(self.random, c) for c in chosen} | {"id": id} for id in ids]
        for row in rows:
            self.model.rows.setdefault(row["id"], dict.fromkeys(types)).update(row)
        return pa.Table.from_pylist(rows, pa.schema({c: types[c] for c in chosen}))

    def append(self) -> Write:
        batch = self.batch(self.new_ids(self.random.choice([1, 20, 60])))
        return lambda table: table.insert(batch)

    def append_some_columns(self) -> Write:
        batch = self.batch(self.new_ids(20), ["meta", *self.some_columns(bool)])
        return lambda table: table.insert(batch)

    def delete(self) -> Write:
        ids = self.some_ids()
        for id in ids:
            del self.model.rows[id]
        return lambda table: table.delete(f"id in ({', '.join(map(str, ids))})")

    def update(self) -> Write:
        ids = self.some_ids()
        column = self.random.choice([c for c in ("tag", "text", "number") if c in self.model.types])
        new = value(self.random, column) or (0 if column == "number" else "none")
        for id in ids:
            self.model.rows[id][column] = new
        where = f"id in ({', '.join(map(str, ids))})"
        return lambda table: table.update({column: repr(new)}, where)

    def upsert(self) -> Write:
        batch = self.batch(self.some_ids() + self.new_ids(1))

        def write(table: Any) -> None:
            merge = table.merge_insert("id").when_matched_update_all()
            merge.when_not_matched_insert_all().execute(batch)

        return write

    def synchronize(self) -> Write:
        """Deletes the rows of a range that the batch lacks."""
        ids = sorted(self.some_ids()[:20])
        ids = [id for id in ids if id < ids[0] + 50]
        for id in range(ids[0], ids[-1]):
            self.model.rows.pop(id, None)
        batch = self.batch(ids)

        def write(table: Any) -> None:
            merge = table.merge_insert("id").when_matched_update_all()
            merge = merge.when_not_matched_by_source_delete(f"id >= {ids[0]} and id < {ids[-1]}")
            merge.when_not_matched_insert_all().execute(batch)

        return write

    def upsert_some_columns(self) -> Write:
        if MAJOR < 6:
            return nothing
        batch = self.batch(
            self.some_ids(), self.some_columns(lambda c: c != "labels" or MAJOR > 11)
        )
        return lambda table: table.merge_insert("id").when_matched_update_all().execute(batch)

    def index(self, column: str = "") -> Write:
        column = column or self.random.choice([c for c in INDICES if c in self.model.types])
        kind = self.random.choice(INDICES[column])
        if kind in ("ZONEMAP", "BLOOMFILTER") and (MAJOR < 2 or self.stable and MAJOR < 11):
            kind = "BTREE"
        if column == "meta" and self.stable and MAJOR < 12:
            return nothing
        self.model.indices[column] = kind
        return lambda table: build(table, column, kind)

    def drop_index(self) -> Write:
        if not self.model.indices:
            return nothing
        column = self.random.choice(sorted(self.model.indices))
        del self.model.indices[column]
        return lambda table: table.drop_index(column)

    def cast_column(self) -> Write:
        if "number" not in self.model.types:
            return nothing
        kind = pa.int64() if self.model.types["number"] == pa.int32() else pa.int32()
        self.model.types["number"] = kind
        self.model.indices.pop("number", None)

        def write(table: Any) -> None:
            if any(index["name"] == "number" for index in table.list_indices()):
                table.drop_index("number")
            table.alter_columns({"path": "number", "data_type": kind})

        return write

    def rename_and_back(self) -> Write:
        column = self.some_columns(bool)[0]
        pause = self.random.random() / 4

        def write(table: Any) -> None:
            if column in table.schema.names:
                table.alter_columns({"path": column, "name": "renamed"})
            time.sleep(pause)
            table.alter_columns({"path": "renamed", "name": column})

        return write

    def replace_rows(self) -> Write:
        self.model.rows = {}
        batch = self.batch(self.new_ids(200))

        def write(table: Any) -> None:
            table.delete("true")
            table.insert(batch)

        return write

    def overwrite(self) -> Write:
        self.model.rows = {}
        self.model.indices = {}
        batch = self.batch(self.new_ids(300))
        options = {"max_rows_per_file": 100, "enable_stable_row_ids": self.stable}
        indices = [self.index(c) for c in INDICES if c in batch.schema.names]

        def write(table: Any) -> None:
            table = lance.write_dataset(batch, table.uri, mode="overwrite", **options)
            for index in indices:
                index(lance.dataset(table.uri))

        return write

    def add_column(self) -> Write:
        column = self.new_name()
        self.model.types[column] = pa.int32()
        for row in self.model.rows.values():
            row[column] = row["id"] % 20
        return lambda table: table.add_columns({column: "cast(id % 20 as int)"})

    def drop_column(self) -> Write:
        if len(self.model.types) < 7:
            return nothing
        column = self.some_columns(lambda c: c not in ("tag", "meta"))[0]
        del self.model.types[column]
        self.model.indices.pop(column, None)
        for row in self.model.rows.values():
            del row[column]
        return lambda table: table.drop_columns([column])

    def update_indices(self) -> Write:
        if MAJOR < 15:
            return nothing
        merge = self.random.choice([0, 1, 99])
        return lambda table: table.optimize.optimize_indices(num_indices_to_merge=merge)

    def compact(self) -> Write:
        if MAJOR < 15:
            return nothing
        return lambda table: table.optimize.compact_files(defer_index_remap=not self.stable)

    def tag(self) -> Write:
        name = self.new_name()
        self.tagged = name, copy.deepcopy(self.model)
        return lambda table: table.tags.create(name, table.version)

    def restore(self) -> Write:
        if not self.tagged:
            return nothing
        name, self.model = copy.deepcopy(self.tagged)
        return lambda table: lance.dataset(table.uri, version=name).restore()


# Each with its weight. A handle that has not seen upkeep can make the first kind.
ROW_WRITES = {
    "append": 12,
    "delete": 8,
    "update": 6,
    "upsert": 8,
    "synchronize": 2,
    "upsert_some_columns": 8,
}
OTHER_WRITES = {
    "append_some_columns": 2,
    "index": 2,
    "add_column": 2,
    "drop_column": 2,
    "tag": 2,
    "restore": 2,
    "update_indices": 2,
    "compact": 1,
    "drop_index": 1,
    "cast_column": 1,
    "rename_and_back": 1,
    "replace_rows": 1,
    "overwrite": 1,
}

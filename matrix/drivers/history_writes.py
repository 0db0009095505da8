"""The writes of histories.py. Each changes the model, and returns what to do to a table.

Left out is what a release gets wrong on any indexed row, whoever has indexed it.
"""

import copy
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
        tag = value(self.random, "tag") or "none"
        for id in ids:
            self.model.rows[id]["tag"] = tag
        return lambda table: table.update({"tag": repr(tag)}, f"id in ({', '.join(map(str, ids))})")

    def upsert(self) -> Write:
        batch = self.batch(self.some_ids() + self.new_ids(1))

        def write(table: Any) -> None:
            merge = table.merge_insert("id").when_matched_update_all()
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
ROW_WRITES = {"append": 6, "delete": 4, "update": 3, "upsert": 4, "upsert_some_columns": 4}
OTHER_WRITES = dict.fromkeys(
    ["append_some_columns", "index", "add_column", "drop_column", "tag", "restore"], 1
)

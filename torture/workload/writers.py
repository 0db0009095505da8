"""Writers of rows, and one that changes the table as a whole."""

import itertools
from collections.abc import Iterator
from random import Random

import lance

from .checks import INDICES
from .model import ADDED_COLUMN_SQL, WRITERS, Contents, Rows, revision_sql
from .table import Ref, Table

# A writer's share of the table stays near this many rows.
SHARE = 400
REFS_KEPT = 2


def shuffled(random: Random, cards: list[str]) -> Iterator[str]:
    """Deals all the cards before any comes again, so that a short run sees each."""
    while True:
        yield from random.sample(cards, len(cards))


def among(ids: list[int]) -> str:
    return f"id IN ({', '.join(map(str, ids))})"


def create(table: Table, stable_row_ids: bool) -> None:
    contents = Contents(dict.fromkeys(range(WRITERS * SHARE), 0))
    dataset = lance.write_dataset(
        contents.table(),
        table.uri,
        storage_options=table.storage_options,
        max_rows_per_file=SHARE // 2,
        enable_stable_row_ids=stable_row_ids,
    )
    table.model.replace(dataset.version, contents)
    for column, kind in INDICES.items():
        if kind:
            dataset.create_scalar_index(column, kind)
        else:
            dataset.create_index(column, "IVF_FLAT", num_partitions=2)


def lull(table: Table, random: Random) -> None:
    """Lets Lance's own commit of a compaction win now and then."""
    table.in_lull = True
    table.stopping.wait(random.uniform(0.3, 1.5))
    table.in_lull = False


class RowWriter:
    def __init__(self, table: Table, number: int, random: Random, in_place: bool) -> None:
        self.table, self.random = table, random
        self.lock, self.share = table.model.locks[number], table.model.shares[number]
        self.new_ids = itertools.count(WRITERS * SHARE + number, WRITERS)
        self.revisions = itertools.count(1)
        cards = ["append", "append", "delete", "update", "merge_insert"]
        self.deck = shuffled(random, cards * 2 + ["merge_columns"] if in_place else cards)

    def step(self) -> None:
        if self.table.in_lull:
            return
        name = next(self.deck)
        with self.lock, self.table.attempt(name, self.table.promise()):
            dataset, before = self.table.open(), self.share.latest()
            rows = getattr(self, name)(dataset, before.rows, next(self.revisions))
            self.share.record(dataset.version, Contents(rows, before.added_columns))

    def fresh(self, count: int) -> list[int]:
        return list(itertools.islice(self.new_ids, count))

    def some(self, rows: Rows, count: int) -> list[int]:
        """Picks scattered rows, or neighbours, which can empty a fragment."""
        ids = sorted(rows)
        if self.random.random() < 0.3:
            return self.random.sample(ids, count)
        start = self.random.randint(0, len(ids) - count)
        return ids[start : start + count]

    def batch(self, rows: Rows) -> object:
        return Contents(rows, self.share.latest().added_columns).table()

    def append(self, dataset: lance.LanceDataset, rows: Rows, revision: int) -> Rows:
        new = dict.fromkeys(self.fresh(self.random.randint(1, 30)), revision)
        dataset.insert(self.batch(new))
        return rows | new

    def delete(self, dataset: lance.LanceDataset, rows: Rows, _revision: int) -> Rows:
        ids = self.some(rows, max(len(rows) - SHARE, 1))
        dataset.delete(among(ids))
        return {id: rows[id] for id in rows.keys() - ids}

    def update(self, dataset: lance.LanceDataset, rows: Rows, revision: int) -> Rows:
        ids = self.some(rows, self.random.randint(1, 20))
        dataset.update(revision_sql(revision), among(ids))
        return rows | dict.fromkeys(ids, revision)

    def merge_insert(self, dataset: lance.LanceDataset, rows: Rows, revision: int) -> Rows:
        ids = self.some(rows, self.random.randint(1, 20)) + self.fresh(self.random.randint(0, 10))
        new = dict.fromkeys(ids, revision)
        merge = dataset.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
        merge.execute(self.batch(new))
        return rows | new

    def merge_columns(self, dataset: lance.LanceDataset, rows: Rows, revision: int) -> Rows:
        """Without the vector, Lance writes the other columns anew and moves no row."""
        new = dict.fromkeys(self.some(rows, self.random.randint(1, 5)), revision)
        columns = Contents(new).table().drop_columns("vector")
        dataset.merge_insert("id").when_matched_update_all().execute(columns)
        return rows | new


class TableWriter:
    def __init__(self, table: Table, random: Random) -> None:
        self.table, self.model, self.random = table, table.model, random
        self.names = itertools.count()
        cards = ["add_column", "overwrite", "drop_index", "restore", "restore", "tag", "branch"]
        self.deck = shuffled(random, cards)

    def step(self) -> None:
        name = next(self.deck)
        with self.table.attempt(name, self.table.promise()):
            getattr(self, name)()

    def add_column(self) -> None:
        with self.model.alone():
            dataset, name = self.table.open(), f"added_{next(self.names)}"
            before = self.model.recorded_at(dataset.version)
            dataset.add_columns({name: ADDED_COLUMN_SQL})
            self.model.replace(
                dataset.version, Contents(before.rows, (*before.added_columns, name))
            )

    def overwrite(self) -> None:
        with self.model.alone():
            contents = Contents(dict.fromkeys(range(WRITERS * SHARE), next(self.names)))
            dataset = lance.write_dataset(
                contents.table(), self.table.open(), mode="overwrite", max_rows_per_file=SHARE // 2
            )
            self.model.replace(dataset.version, contents)

    def drop_index(self) -> None:
        dataset = self.table.open()
        names = [x.name for x in dataset.describe_indices() if not x.name.startswith("__")]
        if names:
            dataset.drop_index(self.random.choice(sorted(names)))

    def restore(self) -> None:
        """Goes back to a tag, however old, or to a version from a moment ago."""
        tags = [ref for ref in self.table.refs if ref.kind == "tag"]
        dataset = self.table.open()
        if tags and self.random.random() < 0.5:
            dataset = self.random.choice(tags).checkout(dataset)
        else:
            self.table.stopping.wait(self.random.uniform(0.2, 1))
        with self.model.alone():
            contents = self.model.recorded_at(dataset.version)
            dataset.restore()
            self.model.replace(dataset.version, contents)

    def tag(self) -> None:
        dataset, name = self.table.open(), f"tag{next(self.names)}"
        dataset.tags.create(name, dataset.version)
        self.add_ref(Ref("tag", name, self.model.at(dataset.version)))

    def branch(self) -> None:
        dataset, name = self.table.open(), f"branch{next(self.names)}"
        branch = dataset.create_branch(name, dataset.version)
        base = self.model.at(dataset.version)
        gone, new = self.random.sample(sorted(base.rows), 20), dict.fromkeys(range(-20, 0), 1)
        branch.delete(among(gone))
        branch.insert(Contents(new, base.added_columns).table())
        rows = {id: base.rows[id] for id in base.rows.keys() - gone} | new
        self.add_ref(Ref("branch", name, Contents(rows, base.added_columns)))

    def add_ref(self, ref: Ref) -> None:
        with self.table.refs_lock:
            self.table.refs.append(ref)
            for old in [x for x in self.table.refs if x.kind == ref.kind][:-REFS_KEPT]:
                self.table.refs.remove(old)
                dataset = self.table.open()
                (dataset.tags if old.kind == "tag" else dataset.branches).delete(old.name)

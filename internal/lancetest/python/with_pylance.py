"""What a test can do to a table with pylance."""

from datetime import timedelta
from typing import Any

import lance
import pyarrow as pa
from lance.optimize import Compaction
from model import COLUMNS, DIMENSIONS, problems, rows


def create(
    path: str, count: int, per_fragment: int, indices: list[str], stable: bool, v1_names: bool
) -> None:
    lance.write_dataset(
        rows(0, count),
        path,
        max_rows_per_file=per_fragment or 1 << 20,
        enable_stable_row_ids=stable,
        enable_v2_manifest_paths=not v1_names,
    )
    for kind in indices:
        build_index(path, kind)


def build_index(path: str, kind: str) -> None:
    dataset = lance.dataset(path)
    options: Any = {"name": f"{kind}_idx", "replace": True}
    if kind == "ivf_pq":
        options |= {"num_sub_vectors": 2, "max_iters": 2}
    if kind.startswith("ivf"):
        dataset.create_index("vector", kind.upper(), num_partitions=2, **options)
    else:
        index_type: Any = "INVERTED" if kind == "fts" else kind.upper()
        dataset.create_scalar_index(COLUMNS[kind], index_type, **options)


def append(path: str, lo: int, hi: int) -> None:
    lance.write_dataset(rows(lo, hi), path, mode="append")


def upsert(path: str, lo: int, hi: int, revision: int) -> None:
    merge = lance.dataset(path).merge_insert("id")
    merge.when_matched_update_all().when_not_matched_insert_all().execute(rows(lo, hi, revision))


def update_in_place(path: str, lo: int, hi: int, revision: int) -> None:
    """Needs a column that the model lacks. With an index on the key, Lance then rewrites no row."""
    lance.dataset(path).merge_insert("id").when_matched_update_all().execute(rows(lo, hi, revision))


def delete(path: str, where: str) -> None:
    lance.dataset(path).delete(where)


def optimize(path: str, merge: int) -> None:
    lance.dataset(path).optimize.optimize_indices(num_indices_to_merge=merge)


def compact(path: str, defer: bool, fragments: list[int] | None) -> None:
    dataset = lance.dataset(path)
    options: Any = {"defer_index_remap": defer, "materialize_deletions_threshold": 0.0}
    if fragments:
        present = {fragment.fragment_id for fragment in dataset.get_fragments()}
        options["excluded_fragment_ids"] = list(present - set(fragments))
    results = [task.execute(dataset) for task in Compaction.plan(dataset, options).tasks]
    if not results:
        raise ValueError("Lance found nothing to compact")
    Compaction.commit(dataset, results, options)


def tag(path: str, name: str, version: int) -> None:
    lance.dataset(path).tags.create(name, version)


def branch(path: str, name: str, version: int) -> None:
    lance.dataset(path).create_branch(name, version)


def clone(path: str, target: str) -> None:
    dataset = lance.dataset(path)
    dataset.shallow_clone(target, dataset.version)


def detach(path: str) -> None:
    fragment = lance.LanceFragment.create(path, rows(10**6, 10**6 + 1))
    operation = lance.LanceOperation.Append([fragment])
    version = lance.dataset(path).version
    lance.LanceDataset.commit(path, operation, read_version=version, detached=True)


def set_config(path: str, key: str, value: str) -> None:
    lance.dataset(path).update_config({key: value})


def cleanup(path: str) -> None:
    lance.dataset(path).cleanup_old_versions(timedelta(0), error_if_tagged_old_versions=False)


class Reader:
    def __init__(self, dataset: lance.LanceDataset) -> None:
        self.dataset = dataset
        self.searched: list[str] = []

    def scan(self) -> pa.Table:
        return self.dataset.to_table()

    def indexed(self) -> set[str]:
        # Unlike describe_indices, every release has this.
        listed: list[Any] = self.dataset.list_indices()
        return {name for index in listed for name in index["fields"]}

    def plan(self, where: str) -> str:
        return self.dataset.scanner(columns=["id"], filter=where).explain_plan()

    def filter(self, where: str) -> pa.Table:
        return self.dataset.to_table(columns=["id"], filter=where)

    def search(self, word: str, limit: int) -> pa.Table:
        return self.dataset.to_table(columns=["id", "_score"], full_text_query=word, limit=limit)

    def nearest(self, limit: int) -> pa.Table:
        query = {"column": "vector", "q": [0.5] * DIMENSIONS, "k": limit, "nprobes": 1000}
        return self.dataset.to_table(columns=["id", "_distance"], nearest=query)


def check(path: str, pairs: Any, indices: list[str], version: int | None = None) -> list[str]:
    return problems(Reader(lance.dataset(path, version=version)), pairs, indices)

"""The benchmark's jobs that need pylance: `python _pylance_jobs.py JOB TABLE [ARGUMENT...]`."""

import json
import os
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
import pyarrow.parquet as pq


def _rows(start: int, count: int) -> pa.Table:
    return pa.table({"id": pa.array(range(start, start + count), pa.int64())})


def small(path: Path) -> None:
    lance.write_dataset(_rows(0, 50), path)
    lance.write_dataset(_rows(50, 50), path, mode="append").create_scalar_index("id", "BTREE")


def append(path: Path) -> None:
    lance.write_dataset(_rows(100, 2000), path, mode="append")


def wide(path: Path, count: str) -> None:
    """Commit copies of one data file, which is far quicker than writing each."""
    first = lance.write_dataset(_rows(0, 10), path).get_fragments()[0].metadata.to_json()
    name = first["files"][0]["path"]
    content, fragments = (path / "data" / name).read_bytes(), []
    for i in range(1, int(count)):
        copy = f"{i:08}{name[8:]}"
        (path / "data" / copy).write_bytes(content)
        described = {**first, "id": 0, "files": [{**first["files"][0], "path": copy}]}
        fragments.append(lance.FragmentMetadata.from_json(json.dumps(described)))
    lance.LanceDataset.commit(path, lance.LanceOperation.Append(fragments), read_version=1)


def aged(path: Path, count: str) -> None:
    """Each version leaves a data file, and the first a day-old index, as upkeep's past would."""
    dataset = lance.write_dataset(_rows(0, 1), path)
    dataset.create_scalar_index("id", "BTREE")
    for old in (path / "_indices").rglob("*"):
        os.utime(old, (time.time() - 86_400,) * 2)
    while dataset.version < int(count) - 2:
        dataset = lance.write_dataset(_rows(0, 1), dataset, mode="overwrite")
    dataset = lance.write_dataset(_rows(-10_000, 10_000), path, mode="overwrite")
    dataset.create_scalar_index("id", "BTREE")


def open_and_list(path: Path) -> None:
    start = time.perf_counter()
    fragments = lance.dataset(path).get_fragments()
    print(time.perf_counter() - start, len(fragments), flush=True)


def fragment_rows(path: Path) -> None:
    print([fragment.count_rows() for fragment in lance.dataset(path).get_fragments()], flush=True)


def _manifest(version: int) -> str:
    return f"_versions/{2**64 - 1 - version}.manifest"


def _reuse_bytes(path: Path, version: int) -> int:
    """The size of a manifest's copy of the reuse index: a varint, in the field after its type."""
    _, _, rest = (path / _manifest(version)).read_bytes().partition(b"ReuseIndexDetails\x12")
    size = 0
    for place, byte in enumerate(rest):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    return size


def history(path: Path) -> None:
    dataset = lance.dataset(path)
    writes = lance.LanceOperation.Append, lance.LanceOperation.Delete, lance.LanceOperation.Update
    versions = []
    for version in dataset.versions():
        figures = {name: int(value) for name, value in version["metadata"].items()}
        transaction: Any = dataset.read_transaction(version["version"])
        deleted = figures["total_deletion_file_rows"]
        versions.append(
            {
                "time": version["timestamp"].timestamp(),
                "upkeep": not isinstance(transaction.operation, writes),
                "fragments": figures["total_fragments"],
                "reuse_bytes": _reuse_bytes(path, version["version"]),
                "deleted_share": deleted / (deleted + figures["total_rows"]),
            }
        )
    print(json.dumps(versions), flush=True)


def writes(path: Path, after: str) -> None:
    """Print the time of each write since a version, and the size of the files that it added."""
    dataset = lance.dataset(path)
    kinds = lance.LanceOperation.Append, lance.LanceOperation.Update
    added = _added_bytes(dataset, path)
    found = []
    for version in dataset.versions()[int(after) :]:
        number = version["version"]
        transaction: Any = dataset.read_transaction(number)
        if isinstance(transaction.operation, kinds):
            size = added[number] - _reuse_bytes(path, number)  # that is upkeep's doing
            found.append((version["timestamp"].timestamp(), size))
    print(json.dumps(found), flush=True)


def _added_bytes(dataset: lance.LanceDataset, path: Path) -> Counter[int]:
    """For each version, the size of the files that it was the first to name."""
    firsts = dataset.tracked_files().read_all().group_by("path").aggregate([("version", "min")])
    added = Counter[int]()
    for file in firsts.to_pylist():
        added[file["version_min"]] += (path / file["path"]).stat().st_size
    return added


def from_parquet(path: Path, source: str, per_fragment: str) -> None:
    lance.write_dataset(pq.read_table(source), path, max_rows_per_file=int(per_fragment))


def build(path: Path, column: str, kind: Any) -> None:
    start = time.perf_counter()
    lance.dataset(path).create_scalar_index(column, kind)
    print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
    os._exit(0)  # an orderly exit can abort in Lance's threads

"""Every kind of table that pylance can write, and what Lance says its files are."""

import glob
import os
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from lance.file import LanceFileWriter
from lance.indices import IndexConfig

MANAGED = {"lance.blob.managed": "true"}
# With the thresholds below these are inline, packed, dedicated and dedicated.
PAYLOADS = [b"i" * 10, b"p" * 1000, b"d" * 9000, b"e" * 9001]
PACKED, DEDICATED, EXTERNAL, MANAGED_KIND = 1, 2, 3, 4
VECTOR_INDICES = ["FLAT", "PQ", "SQ", "RQ", "HNSW_FLAT", "HNSW_PQ", "HNSW_SQ", "HNSW_RQ"]
SCALAR_INDICES = {
    "BTREE": "id",
    "BITMAP": "id",
    "ZONEMAP": "id",
    "BLOOMFILTER": "id",
    "LABEL_LIST": "labels",
    "NGRAM": "text",
    "INVERTED": "text",
    "FM": "text",
    "MINHASHLSH": "text",
    "RTREE": "point",
}


def numbers(count: int = 40) -> pa.Table:
    return pa.table({"id": range(count), "text": [f"row {i} of some" for i in range(count)]})


def blobs(values: list[Any], metadata: dict[str, str] | None = None) -> pa.Table:
    field = lance.blob_field("blob", inline_size_threshold=100, dedicated_size_threshold=5000)
    schema = pa.schema([pa.field("id", pa.int64()), field], metadata=metadata)
    return pa.table([pa.array(range(len(values))), lance.blob_array(values)], schema=schema)


def live(path: str, data: pa.Table, target: Any = None, **options: Any) -> None:
    """Gives a table a history: an index, a deletion, a compaction and appends."""
    lance.write_dataset(data, path, target_bases=target, **options)
    lance.write_dataset(data, path, mode="append", target_bases=target)
    lance.dataset(path).create_scalar_index("id", "BTREE")
    lance.dataset(path).optimize.compact_files()
    lance.write_dataset(data, path, mode="append", target_bases=target)
    lance.dataset(path).delete("id % 1000 = 0")


def plain(path: str, **options: Any) -> None:
    live(path, numbers(), **options)


def configured(path: str, config: dict[str, str], **options: Any) -> None:
    lance.write_dataset(numbers(), path, **options).update_config(dict(config))
    live(path, numbers(), mode="append")


def mixed_versions(path: str) -> None:
    plain(path, data_storage_version="2.1")
    lance.write_dataset(numbers(), path, mode="append", data_storage_version="2.2")


def dense_deletions(path: str) -> None:
    lance.write_dataset(numbers(20000), path).delete("id % 3 > 0")


def named_deletions(path: str) -> None:
    fragment: Any = lance.write_dataset(numbers(), path).get_fragments()[0].delete("id = 1")
    old = fragment.deletion_file
    name = "_deletions/named.arrow"
    os.rename(f"{path}/{old.path(0)}", f"{path}/{name}")
    fragment.deletion_file = type(old)(old.read_version, old.id, old.file_type, 1, path=name)
    operation = lance.LanceOperation.Delete([fragment], [], "id = 1")
    lance.LanceDataset.commit(path, operation, read_version=1)


def fragment_metadata(path: str) -> None:
    lance.write_dataset(numbers(), path)
    fragment = lance.LanceFragment.create(path, numbers())
    fragment.metadata = {"origin": "test"}
    lance.LanceDataset.commit(path, lance.LanceOperation.Append([fragment]), read_version=1)


def added_columns(path: str) -> None:
    plain(path)
    lance.dataset(path).add_columns({"twice": "id * 2"})
    merge = lance.dataset(path).merge_insert("id").when_matched_update_all()
    merge.execute(pa.table({"id": [3], "text": ["changed"]}))


def blob_v1(path: str) -> None:
    field = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    schema = pa.schema([pa.field("id", pa.int64()), field])
    live(path, pa.table([range(4), PAYLOADS], schema=schema), data_storage_version="2.1")


def adopted_blobs(path: str) -> None:
    lance.write_dataset(blobs(PAYLOADS), path)
    lance.write_dataset(blobs(PAYLOADS), path, mode="append").update_schema_metadata(dict(MANAGED))
    lance.dataset(path).optimize.compact_files()


def external_blobs(path: str) -> None:
    outside = f"{path}/data/outside"
    os.makedirs(outside)
    with open(f"{outside}/film.blob", "wb") as file:
        file.write(b"film")
    bases = [lance.DatasetBasePath(f"file://{outside}", name="films")]
    live(path, blobs([b"x", f"file://{outside}/film.blob"]), initial_bases=bases)


def in_base(path: str, where: str, data: pa.Table, is_root: bool = False) -> None:
    base = lance.DatasetBasePath(path + where, name="other", is_dataset_root=is_root)
    live(path, data, ["other"], initial_bases=[base])


def linked_base(path: str) -> None:
    os.makedirs(f"{path}/data/cold")
    os.symlink(f"{path}/data/cold", f"{path}-link")
    in_base(path, "-link", numbers())


def clone(path: str, make: Callable[[str], None]) -> None:
    make(f"{path}-source")
    source = lance.dataset(f"{path}-source")
    source.shallow_clone(path, source.version).delete("id = 3")


def branches(path: str) -> None:
    plain(path)
    branch = lance.dataset(path).create_branch("trial", 3)
    lance.write_dataset(numbers(), branch, mode="append")


def overlays(path: str) -> None:
    dataset = lance.write_dataset(numbers(), path)
    name = f"{uuid.uuid4()}.lance"
    with LanceFileWriter(f"{path}/data/{name}", version=dataset.data_storage_version) as writer:
        writer.write_batch(pa.table({"text": ["overlaid"]}))
    operations = lance.LanceOperation
    overlay = operations.DataOverlayFile(lance.fragment.DataFile.create(dataset, name), [2])
    operation = operations.DataOverlay([operations.DataOverlayGroup(0, [overlay])])
    lance.LanceDataset.commit(path, operation, read_version=1)


def large_reuse_index(path: str) -> None:
    """Scattered deletions make the record of moved rows too large for the manifest."""
    count = 2_000_000
    dropped = np.random.default_rng(0).random(count) < 0.5
    data = pa.table({"dropped": dropped, "id": np.arange(count, dtype="int32") % 5})
    lance.write_dataset(data, path).create_scalar_index("id", "BITMAP")
    lance.dataset(path).delete("dropped")
    lance.dataset(path).optimize.compact_files(defer_index_remap=True)


def mem_wal(path: str) -> None:
    key = pa.field("id", pa.int64(), False, {"lance-schema:unenforced-primary-key": "true"})
    data = numbers().cast(pa.schema([key, pa.field("text", pa.string())]))
    lance.write_dataset(data, path).initialize_mem_wal()
    with lance.dataset(path).mem_wal_writer(str(uuid.uuid4())) as writer:
        writer.put(data)


def indexable(count: int) -> pa.Table:
    random = np.random.default_rng(count)
    axes = [pa.field(axis, pa.float64(), False) for axis in "xy"]
    point = pa.field("point", pa.struct(axes), metadata={"ARROW:extension:name": "geoarrow.point"})
    vectors = pa.FixedSizeListArray.from_arrays(random.random(count * 8, dtype="float32"), 8)
    data = numbers(count).append_column("vector", vectors)
    data = data.append_column("labels", pa.array([["a"]] * count))
    data = data.append_column("json", pa.array(['{"a": 1}'] * count, pa.json_()))
    return data.append_column(point, pa.array([(i, i) for i in range(count)], point.type))


def every_index(path: str, **options: Any) -> None:
    dataset = lance.write_dataset(indexable(300), path, **options)
    for kind, column in SCALAR_INDICES.items():
        index_type: Any = kind
        dataset.create_scalar_index(column, index_type, name=kind)
    dataset.create_scalar_index("text", "INVERTED", name="blocks", block_size=256)
    inner = {"target_index_type": "btree", "path": "a"}
    dataset.create_scalar_index("json", IndexConfig("json", inner), name="JSON")
    for kind in VECTOR_INDICES:
        tuning: Any = {"num_sub_vectors": 2} if "PQ" in kind else {}
        if kind == "HNSW_RQ":
            tuning = {"num_bits": 4}
        dataset.create_index("vector", f"IVF_{kind}", kind, num_partitions=1, max_iters=1, **tuning)


SPILL = {"lance.row_lineage.spill": "true", "lance.row_lineage.inline_max_bytes": "0"}

KINDS: dict[str, Callable[[str], None]] = {
    "legacy": partial(plain, data_storage_version="legacy"),
    "2.0": partial(plain, data_storage_version="2.0", enable_v2_manifest_paths=False),
    "2.1": partial(plain, data_storage_version="2.1"),
    "2.2": partial(plain, data_storage_version="2.2"),
    "2.3": partial(plain, data_storage_version="2.3"),
    "mixed versions": mixed_versions,
    "dense deletions": dense_deletions,
    "inline deletions": partial(configured, config={"lance.deletions.inline_max_bytes": "4096"}),
    "named deletions": named_deletions,
    "fragment metadata": fragment_metadata,
    "added columns": added_columns,
    "stable row ids": partial(plain, enable_stable_row_ids=True),
    "spilled lineage": partial(configured, config=SPILL, enable_stable_row_ids=True),
    "blob v1": blob_v1,
    "inline blobs": partial(live, data=blobs([b"a", b"b"])),
    "sidecar blobs": partial(live, data=blobs(PAYLOADS)),
    "managed blobs": partial(live, data=blobs(PAYLOADS, MANAGED)),
    "adopted blobs": adopted_blobs,
    "external blobs": external_blobs,
    "base": partial(in_base, where="-base", data=numbers()),
    "root base": partial(in_base, where="-base", data=numbers(), is_root=True),
    "base inside": partial(in_base, where="/data/cold", data=numbers()),
    "linked base": linked_base,
    "blobs in a base": partial(in_base, where="-base", data=blobs(PAYLOADS)),
    "managed blobs in a base": partial(in_base, where="-base", data=blobs(PAYLOADS, MANAGED)),
    "clone": partial(clone, make=plain),
    "clone with blobs": partial(clone, make=partial(live, data=blobs(PAYLOADS))),
    "branches": branches,
    "overlays": overlays,
    "large reuse index": large_reuse_index,
    "clone with a large reuse index": partial(clone, make=large_reuse_index),
    "mem wal": mem_wal,
    "every index": every_index,
    "every index on stable row ids": partial(every_index, enable_stable_row_ids=True),
}


def edit_manifest(path: str, old: bytes, new: bytes, count: int = -1) -> None:
    """Changes bytes of the latest manifest, and nothing of its layout."""
    name = min(glob.glob(f"{path}/_versions/*.manifest"))
    with open(name, "rb") as file:
        content = file.read()
    assert len(old) == len(new) and old in content
    with open(name, "wb") as file:
        file.write(new.join(content.rsplit(old, count)))


def wrong_counts(path: str) -> None:
    """As Lance 0.8.0 migrated a table: without its release, and with deleted rows left out."""
    lance.write_dataset(numbers(100), path).delete("id < 10")
    lance.write_dataset(numbers(2), path, mode="append")
    edit_manifest(path, b"\x20\x0a\x20\x64", b"\x20\x0a\x20\x5a")
    # The writer's field becomes the version's tag.
    size = bytes([9 + len(lance.__version__)])
    edit_manifest(path, b"\x6a" + size + b"\x0a\x05lance", b"\x42" + size + b"\x0a\x05lance")


def repeated_field_id(path: str) -> None:
    """As Lance 0.10.5 gave a dropped column's id to a new one."""
    data = pa.table({"id": range(40), "dropped": range(40)})
    lance.write_dataset(data, path, max_rows_per_file=1, data_storage_version="2.0")
    lance.dataset(path).add_columns({"added": "id * 2"})
    lance.dataset(path).drop_columns(["dropped"])
    edit_manifest(path, b".lance\x12\x02\x00\x01", b".lance\x12\x02\x00\x02")


def edited(path: str, old: bytes, new: bytes) -> None:
    lance.write_dataset(numbers(), path, data_storage_version="2.0")
    lance.dataset(path).create_scalar_index("id", "BTREE")
    lance.write_dataset(numbers(), path, mode="append").optimize.optimize_indices(
        num_indices_to_merge=0
    )
    lance.write_dataset(numbers(), path, mode="append")
    edit_manifest(path, old, new, 1)


def mixed_formats(path: str) -> None:
    FLAWS["wrong format"](path)
    edit_manifest(path, b"\x00\x01\x20\x02\x30", b"\x00\x01\x20\x00\x30", 1)


# What old releases wrote wrongly.
FLAWS: dict[str, Callable[[str], None]] = {
    "wrong counts": wrong_counts,
    "repeated field id": repeated_field_id,
    "repeated fragment id": partial(edited, old=b"\x08\x02\x12\x47", new=b"\x08\x01\x12\x47"),
    "wrong format": partial(edited, old=b"lance\x12\x032.0", new=b"lance\x12\x030.1"),
    "mixed formats": mixed_formats,
    "old bitmaps": partial(edited, old=lance.__version__.encode(), new=b"0.8.14"),
    "overlapping bitmaps": partial(edited, old=b"\x10\0\0\0\1\0\x32", new=b"\x10\0\0\0\0\0\x32"),
}


def local(uri: str) -> str:
    return os.path.realpath(uri.removeprefix("file://"))


def tracked(path: str) -> list[dict[str, Any]]:
    """Lance's tracked_files, and what it leaves out: payloads and other bases' indices."""
    dataset = lance.dataset(path)
    found = [
        (row["version"], row["type"], f"{row['base_uri']}/{row['path']}")
        for row in dataset.tracked_files().read_all().to_pylist()
    ]
    for version in {row[0] for row in found}:
        then = dataset.checkout_version(version)
        data = [name for v, kind, name in found if v == version and kind == "data file"]
        found += [(version, kind, name) for kind, name in payloads(then, data)]
    if os.path.exists(f"{path}-source"):
        source = tracked(f"{path}-source")
        latest = max(row["version"] for row in source)
        indices = [
            r["path"] for r in source if r["version"] == latest and r["type"] == "index file"
        ]
        found += [(v, "index file", name) for v in {row[0] for row in found} for name in indices]
    unique = {(version, kind, local(name)) for version, kind, name in found}
    return [{"version": v, "type": kind, "path": name} for v, kind, name in sorted(unique)]


def payloads(dataset: lance.LanceDataset, data_files: list[str]) -> list[tuple[str, str]]:
    """Follows the descriptor in each row."""
    if "blob" not in dataset.schema.names or dataset.schema.field("blob").type == pa.large_binary():
        return []
    bases = {number: base.path for number, base in dataset.base_paths().items()}
    found = []
    for fragment in dataset.get_fragments():
        file = fragment.metadata.files[0]
        stem = next(name for name in data_files if name.endswith(file.path)).removesuffix(".lance")
        for blob in fragment.to_table(columns=["blob"])["blob"].to_pylist():
            if blob["kind"] in (PACKED, DEDICATED):
                found.append(("sidecar", f"{stem}/{format(blob['blob_id'], '032b')[::-1]}.blob"))
            elif blob["kind"] == EXTERNAL:
                found.append(("external", f"{bases[blob['blob_id']]}/{blob['blob_uri']}"))
            elif blob["kind"] == MANAGED_KIND:
                found.append(
                    ("managed", f"{bases.get(file.base_id, dataset.uri)}/{blob['blob_uri']}")
                )
            elif blob["kind"] > MANAGED_KIND:
                found.append(("managed", f"{bases[blob['blob_id']]}/{blob['blob_uri']}"))
    return found


def delete_first_row(path: str) -> None:
    dataset = lance.dataset(path)
    first = dataset.to_table(columns=[], with_row_id=True, limit=1)["_rowid"][0]
    assert dataset.delete(f"_rowid = {first}")["num_deleted_rows"] == 1


def answers(path: str) -> list[str]:
    """Each row with its payload and lineage, as a scan finds it and as an index on its id does."""
    dataset = lance.dataset(path)
    columns = ["_rowaddr" if name == "blob" else name for name in dataset.schema.names]
    if dataset.has_stable_row_ids:
        columns += ["_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
    found = []
    for indexed in False, True:
        rows = dataset.to_table(columns, "id >= 0", use_scalar_index=indexed).to_pylist()
        for row in rows:
            if "_rowaddr" in row:
                row["blob"] = dataset.take_blobs("blob", addresses=[row.pop("_rowaddr")])[0].read()
        found += sorted(map(str, rows))
    return found

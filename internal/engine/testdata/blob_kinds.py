"""Writes tables with blobs of every kind."""

import glob
import os

import lance
import pyarrow as pa


def blob_rows(path: str, shape: str, fill: bytes) -> pa.Table:
    if shape == "v1":
        field = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
        return pa.table([[fill * 500, None, b"", fill * 5000]], pa.schema([field]))
    outside = f"{path}.{fill.hex()}.bin"
    with open(outside, "wb") as file:
        file.write(fill * 100)
    # Inline, dedicated, external, packed; the last row holds nothing.
    external = lance.Blob.from_uri("file://" + outside, 50, 50)
    blobs = lance.blob_array([fill, fill * 5000, external, fill * 500, fill * 600, b"", None])
    field = lance.blob_field("blob", inline_size_threshold=100, dedicated_size_threshold=1000)
    if shape == "struct":
        return pa.table({"Outer": pa.StructArray.from_arrays([blobs], fields=[field])})
    if shape == "list":
        kind = pa.list_(field.with_name("item"))
        return pa.table({"blobs": pa.ListArray.from_arrays([0, 2, 2, 4, 6, 7], blobs, kind)})
    return pa.table([blobs], pa.schema([field]))


def write_blobs(path: str, shape: str) -> list[str]:
    """Writes two fragments, and returns the files that hold their payloads."""
    for fill in b"a", b"b":
        lance.write_dataset(
            blob_rows(path, shape, fill),
            path,
            mode="append",
            data_storage_version="2.1" if shape == "v1" else "2.2",
            allow_external_blob_outside_bases=True,
        )
    return payload_files(path, shape)


def payload_files(path: str, shape: str) -> list[str]:
    if shape == "v1":
        return glob.glob(path + "/data/*")
    found = glob.glob(path + "/**/*.blob", recursive=True) + glob.glob(path + ".*.bin")
    return [file for file in found if os.path.isfile(file)]


def swap_payloads(path: str, shape: str) -> int:
    """Commits a rewrite whose payloads have the sizes of the old ones, and other bytes."""

    def write(fill: bytes, mode: str) -> lance.LanceDataset:
        # Without the rows that hold nothing, any sample shows the change.
        rows = blob_rows(path, shape, fill).slice(0, 1)
        version = "2.1" if shape == "v1" else "2.2"
        return lance.write_dataset(rows, path, mode=mode, data_storage_version=version)

    new = [fragment.metadata for fragment in write(b"x", "overwrite").get_fragments()]
    dataset = write(b"y", "overwrite")
    old = [fragment.metadata for fragment in dataset.get_fragments()]
    new[0].id = 0
    operation = lance.LanceOperation.Rewrite([lance.LanceOperation.RewriteGroup(old, new)], [])
    return lance.LanceDataset.commit(path, operation, read_version=dataset.version).version

"""Checks blob payloads, which a scan does not read."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import lance
import pyarrow as pa

from .findings import DamageError
from .values import Path, descend, is_blob, is_list, plain, quoted, same

CHUNK_BYTES = 8 << 20
# Each open blob may hold a file open.
OPEN_BLOBS = 64
EXTERNAL = 3


@dataclass
class BlobColumn:
    path: Path
    # Lance opens no blob inside a list. It can only read the whole row's.
    in_list: bool


def blob_columns(dataset: lance.LanceDataset) -> list[BlobColumn]:
    schema = dataset.scanner().projected_schema
    return [column for field in schema for column in blobs_in(field, (), False)]


def blobs_in(field: pa.Field, above: Path, in_list: bool) -> Iterator[BlobColumn]:
    path = (*above, field.name)
    if is_blob(field):
        yield BlobColumn(path, in_list)
        return
    for i in range(field.type.num_fields):
        yield from blobs_in(field.type.field(i), path, in_list or is_list(field.type))


def touch_payloads(dataset: lance.LanceDataset, fragment: Any, column: BlobColumn) -> None:
    """Reads the last byte that the fragment needs of each file."""
    addresses = furthest_rows(fragment, column)
    if column.in_list:
        for address in addresses:
            read_whole(dataset, column, address)
        return
    for start in range(0, len(addresses), OPEN_BLOBS):
        batch = addresses[start : start + OPEN_BLOBS]
        for blob in dataset.take_blobs(quoted(column.path), addresses=batch):
            if blob is not None and blob.size() > 0:
                read_last_byte(blob)


def read_last_byte(blob: Any) -> None:
    with blob:
        blob.seek(blob.size() - 1)
        if not blob.read(1):
            raise DamageError("a file of blob payloads is cut short", unreadable=True)


def furthest_rows(fragment: Any, column: BlobColumn) -> list[int]:
    """Returns, for each file, the address of the row whose payload ends last in it."""
    furthest: dict[Any, tuple[int, int]] = {}
    scanner = fragment.scanner(columns=[quoted(column.path[:1])], with_row_address=True)
    for batch in scanner.to_batches():
        places, addresses = descend(batch[0], batch["_rowaddr"], column.path[1:])
        for place, address in zip(places.to_pylist(), addresses.to_pylist(), strict=True):
            # A reference to a whole file elsewhere records no size.
            if place["size"] == 0 and place.get("kind") != EXTERNAL:
                continue
            file = (place.get("kind"), place.get("blob_id"), place.get("blob_uri"))
            end = place["position"] + place["size"]
            furthest[file] = max(furthest.get(file, (0, 0)), (end, address))
    return sorted({address for _, address in furthest.values()})


def read_whole(dataset: lance.LanceDataset, column: BlobColumn, address: int) -> pa.Table:
    return dataset.scanner(
        columns=[quoted(column.path[:1])],
        fragments=[dataset.get_fragment(address >> 32)],
        filter=f"_rowaddr = {address}",
        blob_handling="all_binary",
    ).to_table()


def same_payload(
    column: BlobColumn, before: lance.LanceDataset, old: int, after: lance.LanceDataset, new: int
) -> bool:
    """Compares the payloads at two row addresses."""
    if not column.in_list:
        return digest(before, column, old) == digest(after, column, new)
    was = read_whole(before, column, old)
    now = read_whole(after, column, new)
    return same(was.field(0), plain(was[0]), plain(now[0]))


def digest(dataset: lance.LanceDataset, column: BlobColumn, address: int) -> bytes | None:
    blobs = dataset.take_blobs(quoted(column.path), addresses=[address])
    if not blobs or blobs[0] is None:
        return None
    hashed = hashlib.sha256()
    with blobs[0] as blob:
        for chunk in iter(lambda: blob.read(CHUNK_BYTES), b""):
            hashed.update(chunk)
    return hashed.digest()

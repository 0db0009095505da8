"""Adds a deferred compaction to the reuse index, as Lance's own commit would."""

import json
import uuid
from typing import Any

import lance

from .wire import encode

NAME = "__lance_frag_reuse"
TYPE_URL = "/lance.table.FragmentReuseIndexDetails"

# Field numbers, from the outermost message inwards.
INLINE = 1
VERSION = 1
VERSION_BEFORE, VERSION_GROUP = 1, 3
GROUP_ADDRESSES, GROUP_OLD, GROUP_NEW = 1, 2, 3
DIGEST_ID, DIGEST_ROWS, DIGEST_DELETED = 1, 2, 3


def digest(fragment_id: int, fragment: Any) -> bytes:
    return encode(
        (DIGEST_ID, fragment_id),
        (DIGEST_ROWS, fragment.physical_rows),
        (DIGEST_DELETED, fragment.num_deletions),
    )


def group(rewrite: Any, new_id: int) -> bytes:
    """Describes the rows as they were moved, whatever has been deleted since."""
    return encode(
        (GROUP_ADDRESSES, bytes(json.loads(rewrite.json())["row_addrs"])),
        *[(GROUP_OLD, digest(source.id, source)) for source in rewrite.original_fragments],
        (GROUP_NEW, digest(new_id, rewrite.new_fragments[0])),
    )


def entry(earlier: bytes, groups: dict[int, bytes], planned: int) -> lance.Index:
    """Earlier is the index's content so far, and groups go by their new fragment.

    As planned is not the version that the commit follows, Lance corrects it. It then
    lists the fragments anew, and moves a large index out of the manifest.
    """
    version = encode((VERSION_BEFORE, planned), *[(VERSION_GROUP, g) for g in groups.values()])
    details = encode((INLINE, earlier + encode((VERSION, version))))
    fragments: Any = set(groups)
    return lance.Index(
        str(uuid.uuid4()), NAME, [], planned, fragments, 0, index_details=(TYPE_URL, details)
    )

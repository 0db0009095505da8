"""The rows that a test table should hold, and the queries that check them."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

import pyarrow as pa

Row = dict[str, Any]

DIMENSIONS = 8
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "revision": pa.int64(),
        "kind": pa.int64(),
        "ts": pa.int64(),
        "serial": pa.int64(),
        "code": pa.string(),
        "labels": pa.list_(pa.string()),
        "text": pa.string(),
        "vector": pa.list_(pa.float32(), DIMENSIONS),
    }
)
COLUMNS = {
    "btree": "id",
    "bitmap": "kind",
    "zonemap": "ts",
    "bloomfilter": "serial",
    "ngram": "code",
    "label_list": "labels",
    "fts": "text",
    "ivf_flat": "vector",
    "ivf_pq": "vector",
    "ivf_hnsw_sq": "vector",
}
FILTERS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "id": ("id >= 7", lambda v: v >= 7),
    "kind": ("kind = 3", lambda v: v == 3),
    "ts": ("ts >= 1005", lambda v: v >= 1005),
    "serial": ("serial in (1, 50, 96)", lambda v: v in (1, 50, 96)),
    "code": ("contains(code, 'c7x')", lambda v: "c7x" in v),
    "labels": ("array_has_any(labels, ['l2'])", lambda v: "l2" in v),
}
# "my" and "about" became stop words in Lance 9, and "not" ceased to be one in 14.
STOP_WORDS = ["my", "about", "the", "not"]


def row(id: int, revision: int) -> Row:
    n = id + revision
    return {
        "id": id,
        "revision": revision,
        "kind": n % 7,
        "ts": 1000 + n,
        "serial": n % 97,
        "code": f"abc{n % 11}xyz",
        "labels": [f"l{n % 5}", "all"],
        "text": f"w{n % 13} {STOP_WORDS[n % 4]} common",
        # Multiples of 1/1024 are exact in 32 bits.
        "vector": [pow(n + 2, 5 + 2 * d, 1019) / 1024 for d in range(DIMENSIONS)],
    }


def rows(lo: int, hi: int, revision: int = 0) -> pa.Table:
    return pa.Table.from_pylist([row(id, revision) for id in range(lo, hi)], SCHEMA)


class Reader(Protocol):
    """One version of a table, as a client sees it."""

    # The stop words that this client is known to search for.
    searched: list[str]

    def scan(self) -> pa.Table: ...
    def indexed(self) -> set[str]: ...
    def plan(self, where: str) -> str: ...
    def filter(self, where: str) -> pa.Table: ...
    def search(self, word: str, limit: int) -> pa.Table: ...
    def nearest(self, limit: int) -> pa.Table: ...


def problems(reader: Reader, pairs: list[list[int]] | None, indices: list[str]) -> list[str]:
    """Compares a table with (id, revision) pairs, or with its own scan."""
    scanned = sorted(reader.scan().select(SCHEMA.names).to_pylist(), key=lambda r: r["id"])
    if pairs is None:
        pairs = [[r["id"], r["revision"]] for r in scanned]
    want = [row(*pair) for pair in pairs]
    found = []
    if scanned != want:
        found.append(f"scan: its {len(scanned)} rows differ from the model's {len(want)}")

    def compare(
        what: str, expected: Iterable[Row], query: Any, *args: Any, or_none: bool = False
    ) -> None:
        try:
            got = sorted(query(*args)["id"].to_pylist())
        except BaseException as error:  # a Rust panic is not an Exception
            found.append(f"{what}: failed: {str(error)[:300]}")
            return
        ids = [r["id"] for r in expected]
        if got != ids and (got or not or_none):
            lost = len(set(ids) - set(got))
            found.append(f"{what}: lost {lost} of {len(ids)} rows, and gave {len(got)}")

    indexed, limit = reader.indexed(), len(want) + 10
    found += [f"{kind}: the index is gone" for kind in indices if COLUMNS[kind] not in indexed]
    for column, (where, matches) in FILTERS.items():
        if column in indexed:
            compare(where, (r for r in want if matches(r[column])), reader.filter, where)
            if want and "ScalarIndexQuery" not in reader.plan(where):
                found.append(f"{where}: the plan does not use the index")
    if "text" in indexed:
        for word in ["w7", "common", "my", "about"]:
            # A client that takes the word for a stop word finds nothing at all.
            ignorable = word in STOP_WORDS and word not in reader.searched
            having = (r for r in want if word in r["text"].split())
            compare(f"search for {word}", having, reader.search, word, limit, or_none=ignorable)
    if "vector" in indexed:
        compare("nearest", want, reader.nearest, limit)
    return found

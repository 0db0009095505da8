"""The rows that a table of histories.py should hold, and the questions that its indices answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Any

import lance
import pyarrow as pa

Row = dict[str, Any]

MAJOR = int(lance.__version__.split(".")[0])
WORDS = [a + b + c for a in "bcd" for b in "aeiou" for c in ("kt", "mp")]
SEARCHED = {"bakt", "cemp", "dikt"}
NEAR = [3.3, 100.7, 60.1, 20.9, 77.7, 41.3, 5.9, 111.1]
NEAREST = 40
# Under a tenth of the rows, Lance searches text in another way, which before Lance 4 misses some.
PREFILTERS: dict[str, Callable[[Row], bool]] = {
    "tag in ('bakt', 'bamp')": lambda row: row["tag"] in ("bakt", "bamp"),
    "id % 20 = 1": lambda row: row["id"] % 20 == 1,
}
TYPES = {
    "id": pa.int64(),
    "number": pa.int32(),
    "tag": pa.string(),
    "text": pa.string(),
    "code": pa.string(),
    "labels": pa.list_(pa.string()),
    "vector": pa.list_(pa.float32(), len(NEAR)),
    "meta": pa.struct([("field", pa.int32())]),
}
FILTERS: list[tuple[str, str, Callable[[Row], bool]]] = [
    ("id", "id >= 50", lambda row: row["id"] >= 50),
    ("number", "number in (1, 2, 3, 4)", lambda row: row["number"] in (1, 2, 3, 4)),
    ("number", "number is null", lambda row: row["number"] is None),
    ("number", "not number > 9", lambda row: row["number"] in range(10)),
    ("tag", "tag is not null", lambda row: row["tag"] is not None),
    ("tag", "tag = 'bakt'", lambda row: row["tag"] == "bakt"),
    ("code", "contains(code, 'akt')", lambda row: "akt" in (row["code"] or "")),
    ("labels", "array_has_any(labels, ['bakt'])", lambda row: "bakt" in (row["labels"] or [])),
    ("meta", "meta.field < 4", lambda row: row["meta"]["field"] < 4),
]


def value(random: Random, column: str) -> Any:
    if column == "meta":
        return {"field": random.randrange(10)}
    if random.random() < 0.1:
        return None
    if column == "vector":
        return [random.randrange(1000) / 8 for _ in NEAR]
    if column == "tag":
        return random.choice(WORDS[:5])
    if column in ("text", "code"):
        return " ".join(random.choices(WORDS, k=3))
    if column == "labels":
        return random.sample(WORDS[:8], random.randrange(3))
    return random.randrange(20)


def distance(row: Row) -> float:
    return float(sum((a - b) ** 2 for a, b in zip(row["vector"], NEAR, strict=True)))


def prefiltered(rows: list[Row]) -> Iterator[tuple[dict[str, Any], list[Row]]]:
    for where, matches in PREFILTERS.items():
        yield {"filter": where, "prefilter": True}, [row for row in rows if matches(row)]


@dataclass
class Model:
    types: dict[str, Any] = field(default_factory=TYPES.copy)
    rows: dict[int, Row] = field(default_factory=dict)
    # The type of the index on each column that has one.
    indices: dict[str, str] = field(default_factory=dict)

    def questions(self) -> Iterator[tuple[dict[str, Any], list[Row]]]:
        """Yields the options of a scan, and the rows that it must find."""
        rows = list(self.rows.values())
        for column, where, matches in FILTERS:
            if column in self.indices:
                yield {"filter": where}, [row for row in rows if matches(row)]
        if "text" in self.indices:
            search = {"query": " ".join(sorted(SEARCHED)), "columns": ["text"]}
            having = [row for row in rows if SEARCHED.intersection((row["text"] or "").split())]
            yield {"full_text_query": search}, having
            for options, left in prefiltered(having) if MAJOR >= 4 else []:
                yield {"full_text_query": search} | options, left
        if "vector" in self.indices:
            nearest = {"column": "vector", "q": NEAR, "k": NEAREST, "nprobes": 99}
            ranked = sorted((row for row in rows if row["vector"]), key=distance)
            yield {"nearest": nearest}, ranked[:NEAREST]
            for options, left in prefiltered(ranked):
                yield {"nearest": nearest} | options, left[:NEAREST]

    def fault(self, path: str) -> str:
        """Says what the table gets wrong, if anything."""
        table = lance.dataset(path)
        scanned = table.to_table().to_pylist()
        if len(scanned) != len(self.rows) or {row["id"]: row for row in scanned} != self.rows:
            return "its rows differ"
        for options, rows in self.questions():
            try:
                found = table.to_table(columns=["id"], **options)["id"].to_pylist()
                if [*options] == ["filter"] and table.count_rows(**options) != len(rows):
                    return f"{options} counts {table.count_rows(**options)} rows, not {len(rows)}"
            except BaseException as error:  # a Rust panic is not an Exception
                return f"{options} fails: {error}"
            if sorted(found) != sorted(row["id"] for row in rows):
                return f"{options} finds {len(found)} rows, and not the right {len(rows)}"
        return ""

"""An application with one table for each variant of index. It runs on every release of pylance.

variants.py ROOT create|create-stable|ROUND|score prints what share of its questions each table
answers rightly. A variant that this release cannot build has no table.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from lance.indices import IndexConfig

FIRST_ROWS = 900
ROUND_ROWS = 100
# A row's value is the one at its key, and an upsert gives it a new key.
KEYS = 4000

random = np.random.default_rng(0)
VECTORS = random.normal(size=(KEYS, 64)).astype("f4")
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)
BITS = random.integers(0, 256, (KEYS, 16), dtype="u1")
WORDS = [a + b + c for a in "bcdfg" for b in "aeiou" for c in ("kt", "mp", "rz", "lb")]
TEXTS = [" ".join(random.choice(WORDS, 8)) for _ in range(KEYS)]
NUMBERS = [None if key % 5 == 0 else key % 50 for key in range(KEYS)]

Question = Callable[[Any, list[int]], bool]


@dataclass
class Variant:
    values: Any
    build: Callable[[Any], Any]
    # Each gets the table and its keys.
    questions: list[Question]
    # The share of them that a sound index may miss.
    chance: float = 0


def vectors(array: Any) -> Any:
    return pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), array.shape[1])


def vector(kind: str, array: Any = VECTORS, *, several: bool = False, **options: Any) -> Variant:
    values = vectors(array)
    if several:
        values = pa.ListArray.from_arrays(range(0, 2 * KEYS + 1, 2), vectors(array.repeat(2, 0)))
    if "PQ" in kind:
        options |= {"num_sub_vectors": 16, "max_iters": 2}

    def finds_itself(part: float) -> Question:
        def ask(table: Any, keys: list[int]) -> bool:
            key = keys[int(part * len(keys))]
            near = {"column": "value", "q": [array[key]] if several else array[key], "k": 5}
            near |= {"nprobes": 2, "metric": options.get("metric", "l2")}
            found = table.to_table(columns=["key", "_distance"], nearest=near)["key"].to_pylist()
            return key in found and len(set(found) & set(keys)) == near["k"]

        return ask

    return Variant(
        values,
        lambda table: table.create_index("value", kind, "index", num_partitions=2, **options),
        [finds_itself(part / 20) for part in range(20)],
        chance=0.15,
    )


def text(query: str = "word", values: Any = TEXTS, **options: Any) -> Variant:
    def finds_all(words: list[str]) -> Question:
        def ask(table: Any, keys: list[int]) -> bool:
            queries: Any = lance.query
            joined = " ".join(words)
            search = queries.MatchQuery(joined, "value", operator=queries.FullTextOperator.AND)
            wanted = [key for key in keys if all(word in TEXTS[key] for word in words)]
            if query == "phrase":
                search = queries.PhraseQuery(joined, "value")
                wanted = [key for key in wanted if joined in TEXTS[key]]
            found = table.to_table(columns=["key", "_score"], full_text_query=search)
            return sorted(found["key"].to_pylist()) == wanted

        return ask

    length = 1 if query == "word" else 2
    return Variant(
        pa.array(values),
        lambda table: table.create_scalar_index("value", "INVERTED", "index", **options),
        [finds_all(sample.split()[:length]) for sample in TEXTS[100:1300:200]],
    )


def scalar(kind: Any, values: Any, *filters: str) -> Variant:
    def agrees_with_a_scan(where: str) -> Question:
        def ask(table: Any, _: list[int]) -> bool:
            found, scanned = (
                table.to_table(columns=["key"], filter=where, use_scalar_index=indexed)
                for indexed in (True, False)
            )
            return bool(found.sort_by("key") == scanned.sort_by("key"))

        return ask

    return Variant(
        pa.array(values),
        lambda table: table.create_scalar_index("value", kind, "index"),
        [agrees_with_a_scan(where) for where in filters],
    )


def in_json(kind: str, getter: str, values: list[Any], literal: str) -> Variant:
    documents = pa.array([json.dumps({"a": value, "b": 1}) for value in values], pa.json_())
    index = IndexConfig("json", {"target_index_type": kind, "path": "a"})
    filters = (f"{getter}(value, 'a') {test} {literal}" for test in ("=", ">", "!="))
    return scalar(index, documents, *filters)


COMPARISONS = "value is null", "value = 3", "value > 40", "value != 3"
LISTS = [None if number is None else [number, number + 1] for number in NUMBERS]
SOME_TEXTS = [None if key % 5 == 0 else TEXTS[key] for key in range(KEYS)]
SUBSTRINGS = "contains(value, 'bakt')", "not contains(value, 'bakt')"
FLAGS = [None if number is None else number % 2 == 0 for number in NUMBERS]
FIRST_WORDS = [text[:4] for text in TEXTS]

VARIANTS = {
    "flat": vector("IVF_FLAT"),
    "flat_half": vector("IVF_FLAT", VECTORS.astype("f2")),
    "flat_bits": vector("IVF_FLAT", BITS, metric="hamming"),
    "pq_cosine": vector("IVF_PQ", metric="cosine"),
    "pq_dot_4_bits": vector("IVF_PQ", metric="dot", num_bits=4),
    "pq_several": vector("IVF_PQ", several=True, metric="cosine"),
    "sq": vector("IVF_SQ"),
    "rq": vector("IVF_RQ"),
    "rq_cosine_4_bits": vector("IVF_RQ", metric="cosine", num_bits=4),
    "hnsw_flat": vector("IVF_HNSW_FLAT"),
    "hnsw_pq": vector("IVF_HNSW_PQ"),
    "hnsw_sq_cosine": vector("IVF_HNSW_SQ", metric="cosine"),
    "text_and": text("and"),
    "text_phrases": text("phrase", with_position=True, remove_stop_words=False),
    "text_lists": text(values=[sample.split() for sample in TEXTS]),
    "text_large_blocks": text(block_size=256),
    "btree": scalar("BTREE", NUMBERS, *COMPARISONS),
    "bitmap": scalar("BITMAP", NUMBERS, *COMPARISONS),
    "zonemap": scalar("ZONEMAP", NUMBERS, *COMPARISONS),
    "bloomfilter": scalar("BLOOMFILTER", NUMBERS, *COMPARISONS),
    "labels": scalar("LABEL_LIST", LISTS, "array_has(value, 3)", "not array_has_any(value, [3])"),
    "ngram": scalar("NGRAM", SOME_TEXTS, *SUBSTRINGS),
    "fm": scalar("FM", SOME_TEXTS, *SUBSTRINGS),
    "flags": scalar("BITMAP", FLAGS, "value", "value is null"),
}
# Earlier upserts fail on a JSON column, or garble it.
if int(lance.__version__.split(".")[0]) >= 2:
    VARIANTS |= {
        "json_numbers": in_json("btree", "json_get_int", NUMBERS, "3"),
        "json_words": in_json("btree", "json_get_string", FIRST_WORDS, "'cemp'"),
        "json_bitmap": in_json("bitmap", "json_get_string", FIRST_WORDS, "'cemp'"),
        "json_zonemap": in_json("zonemap", "json_get_int", NUMBERS, "3"),
    }


def rows(variant: Variant, ids: range, first_key: int) -> pa.Table:
    keys = range(first_key, first_key + len(ids))
    return pa.table({"id": ids, "key": keys, "value": variant.values.take(list(keys))})


def create(variant: Variant, path: Path, stable: bool) -> None:
    data = rows(variant, range(FIRST_ROWS), 0)
    table = lance.write_dataset(data, path, max_rows_per_file=300, enable_stable_row_ids=stable)
    try:
        variant.build(table)
    except BaseException:  # a Rust panic is not an Exception
        shutil.rmtree(path)


def write(variant: Variant, path: Path, number: int) -> None:
    """The first round only appends, since deleted rows hide some faults."""
    for half in 0, 1:
        start = FIRST_ROWS + (2 * number + half) * ROUND_ROWS
        added = rows(variant, range(start, start + ROUND_ROWS), start)
        lance.write_dataset(added, path, mode="append")
    if number > 0:
        lance.dataset(path).delete(f"id % 11 = {number}")
        changed = rows(variant, range(number, FIRST_ROWS, 9), KEYS - number * ROUND_ROWS)
        lance.dataset(path).merge_insert("id").when_matched_update_all().execute(changed)


def score(variant: Variant, path: Path) -> dict[str, Any]:
    table = lance.dataset(path)
    keys = sorted(table.to_table(columns=["key"])["key"].to_pylist())
    right = 0
    failure = ""
    for question in variant.questions:
        try:
            right += question(table, keys)
        except BaseException as error:  # a Rust panic is not an Exception
            failure = str(error)[:200]
    share = right / len(variant.questions)
    return {"right": share, "chance": variant.chance, "rows": len(keys), "error": failure}


def main(root: Path, step: str) -> None:
    scores = {}
    for name, variant in VARIANTS.items():
        print(name, file=sys.stderr)  # tells where a hang was
        path = root / f"{name}.lance"
        if step.startswith("create"):
            create(variant, path, step == "create-stable")
        if not path.exists():
            continue
        if step.isdigit():
            write(variant, path, int(step))
        scores[name] = score(variant, path)
    print(json.dumps(scores), flush=True)
    os._exit(0)  # Lance's threads can crash an orderly exit


main(Path(sys.argv[1]), sys.argv[2])

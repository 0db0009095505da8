"""Latency, recall and agreement, all through the lancedb client.

Latency: the reader's handles see each commit at once, and it has no pause for warming up. Arms take
turns query by query, in rotating order, so that the machine's noise hits all alike.

Recall@10 is measured on the final tables, against an exact search in numpy.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench import workload
from bench.checks import require

K = 10
QUESTIONS = 21
RECALLED = 400
PAUSE = 0.1
WINDOW_SECONDS = 20


def _key(table: Any, key: str) -> pa.Table:
    return table.search().where(f"id = '{key}'").select(["id", "text"]).limit(K).to_arrow()


def _text(table: Any, words: str, limit: int = K) -> pa.Table:
    return table.search(words, query_type="fts").select(["id", "_score"]).limit(limit).to_arrow()


def _vector(table: Any, vector: np.ndarray) -> pa.Table:
    return table.search(vector).select(["id", "_distance"]).limit(K).to_arrow()


class Reader:
    def __init__(self, tables: dict[str, Any], load: workload.Workload) -> None:
        self._tables = tables
        self._kinds: dict[str, tuple[Callable[[Any, Any], pa.Table], Any]] = {
            "key": (_key, load.query_ids(QUESTIONS)),
            "text": (_text, workload.query_texts(QUESTIONS)),
            "vector": (_vector, workload.query_vectors(QUESTIONS)),
        }
        self._turn = 0
        # For each arm and kind: when a query began, and its milliseconds.
        self._times: dict[str, dict[str, list[tuple[float, float]]]] = {
            name: {kind: [] for kind in self._kinds} for name in tables
        }

    def ask(self, seconds: float, pause: float = PAUSE) -> None:
        """Put one question to every arm."""
        number, position = divmod(self._turn, len(self._kinds))
        self._turn += 1
        kind = list(self._kinds)[position]
        ask, questions = self._kinds[kind]
        names = list(self._tables)
        for name in names[number % len(names) :] + names[: number % len(names)]:
            start = time.perf_counter()
            found = ask(self._tables[name], questions[number % QUESTIONS])
            self._times[name][kind].append((seconds, (time.perf_counter() - start) * 1e3))
            require(len(found), f"{name}: a {kind} query found nothing")
        time.sleep(pause)

    def p50(self, name: str, start: float = 0, end: float = 1e9) -> dict[str, float]:
        """Return the median by kind of query, and the geometric mean of those."""
        p50 = {
            kind: statistics.median(took for at, took in times if start <= at < end)
            for kind, times in self._times[name].items()
        }
        return p50 | {"mean": statistics.geometric_mean(p50.values())}

    def against(self, name: str, other: str) -> list[tuple[float, float]]:
        """Return the ratio of two arms' p50 in each window of time."""
        last = min(times[-1][0] for times in self._times[name].values())
        windows = [
            (x - WINDOW_SECONDS, x) for x in range(WINDOW_SECONDS, int(last), WINDOW_SECONDS)
        ]
        return [(w[1], self.p50(name, *w)["mean"] / self.p50(other, *w)["mean"]) for w in windows]


def recall(table: Any) -> list[float]:
    vectors = workload.query_vectors(RECALLED)
    return [
        len(nearest & set(_vector(table, vector)["id"].to_pylist())) / K
        for vector, nearest in zip(vectors, _nearest(table, vectors), strict=True)
    ]


def _nearest(table: Any, queries: np.ndarray) -> list[set[str]]:
    rows = table.search().select(["id", "vector"]).limit(None).to_arrow()
    vectors = rows["vector"].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)
    norms = np.einsum("ij,ij->i", vectors, vectors)
    ids = rows["id"].combine_chunks()
    return [
        set(ids.take(np.argpartition(distances, K)[:K]).to_pylist())
        for start in range(0, len(queries), 50)
        for distances in norms - 2 * queries[start : start + 50] @ vectors.T
    ]


def require_rows(tables: dict[str, Any], load: workload.Workload) -> None:
    """Every table must hold the workload's rows, and find the right ones by key and by word."""
    want = load.rows_after(load.writes).select(["id", "text"]).sort_by("id")
    sample = want.take(np.arange(0, len(want), len(want) // 50)).to_pylist()
    having = {
        word: want.filter(pc.match_substring_regex(want["text"], rf"\b{word}\b"))["id"].to_pylist()
        for word in workload.rare_words(5)
    }
    require(any(having.values()), "no row has any of the sampled words")
    for name, table in tables.items():
        got = table.search().select(["id", "text"]).limit(None).to_arrow().sort_by("id")
        require(got.equals(want), f"{name} does not hold the rows that were written")
        for row in sample:
            require(_key(table, row["id"]).to_pylist() == [row], f"{name} lost or repeated a key")
        for word, ids in having.items():
            hits = _text(table, word, len(want))["id"].to_pylist()
            # The stemmer may add other words.
            require(set(ids) <= set(hits), f"{name} misses rows with {word!r}")
            require(len(set(hits)) == len(hits), f"{name} repeats rows with {word!r}")

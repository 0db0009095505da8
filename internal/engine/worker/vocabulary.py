"""Searches a text index for the words of its rows, where the answer needs no tokenizer.

A stemmer or a list of stop words that differs between releases loses a few words in a thousand.
So one query asks for many words, each through a row that has none of the others. A word counts
as lost if an index that this release builds of the same rows, with the same definition, finds it.
"""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import lance
import numpy as np
import pyarrow as pa

from .findings import blaming_index

WORD = re.compile(r"\w+")
WORDS_IN_A_QUERY = 500
# The count stops here, since each lost word costs a query of its own.
MOST_LOST = 20
# How many rows are remembered for each word, and tried for a place in a query.
ROWS_OF_A_WORD = 4
TRIES = 8 * WORDS_IN_A_QUERY


@dataclass
class Corpus:
    texts: dict[int, str] = field(default_factory=dict)
    words: dict[int, set[str]] = field(default_factory=dict)
    rows: dict[str, list[int]] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, row: int, text: str, words: set[str]) -> None:
        self.counts.update(words)
        for word in words:
            rows = self.rows.setdefault(word, [])
            if len(rows) < ROWS_OF_A_WORD:
                rows.append(row)
                self.texts[row] = text
                self.words[row] = words


@dataclass
class Outcome:
    found: int = 0
    lost: int = 0


def read(documents: Iterable[tuple[int, str]], params: dict[str, Any]) -> Corpus:
    corpus = Corpus()
    for row, text in documents:
        # A row with a list of texts comes first with all of them joined.
        if row in corpus.texts:
            continue
        words = {text} if params["base_tokenizer"] == "raw" else set(WORD.findall(text))
        if params["base_tokenizer"] != "raw" and params["lower_case"]:
            words = {word.lower() for word in words}
        corpus.add(row, text, words)
    return corpus


def queries(corpus: Corpus, size: int) -> Iterator[dict[int, str]]:
    """Yields words by the row that should answer to each, common ones first and numbers last."""
    waiting = sorted(corpus.rows, key=lambda word: (not word.isalpha(), -corpus.counts[word]))
    while waiting:
        query: dict[int, str] = {}
        asked: set[str] = set()
        in_rows: set[str] = set()
        for word in waiting[:TRIES]:
            if len(query) == size or word in in_rows:
                continue
            free = [row for row in corpus.rows[word] if asked.isdisjoint(corpus.words[row])]
            if free:
                query[free[0]] = word
                asked.add(word)
                in_rows |= corpus.words[free[0]]
        waiting[:TRIES] = [word for word in waiting[:TRIES] if word not in asked]
        yield query


def compare(
    dataset: lance.LanceDataset, column: str, params: dict[str, Any], corpus: Corpus, most: int
) -> Outcome:
    """Counts words, in at most so many queries."""
    size = 1 if params["base_tokenizer"] == "raw" else WORDS_IN_A_QUERY
    outcome = Outcome()
    unanswered = []
    for _, query in zip(range(most), queries(corpus, size), strict=False):
        with blaming_index():
            hits = search(dataset, column, "_rowid", query)
        outcome.found += len(hits)
        if len(hits) < len(query):
            unanswered.append({row: word for row, word in query.items() if row not in hits})
    if not unanswered:
        return outcome
    for row, word in found_in_new_index(corpus, params, unanswered):
        # Releases up to 3 can miss a row for the filter alone.
        with blaming_index():
            found = finds_without_filter(dataset, column, word, row)
        outcome.found += found
        outcome.lost += not found
        if outcome.lost == MOST_LOST:
            break
    return outcome


def finds_without_filter(dataset: lance.LanceDataset, column: str, word: str, row: int) -> bool:
    query = lance.query.MatchQuery(word, column)
    found = dataset.to_table(columns=[], with_row_id=True, full_text_query=query)
    return bool(np.any(found["_rowid"].to_numpy() == row))


def search(dataset: lance.LanceDataset, column: str, key: str, query: dict[int, str]) -> set[int]:
    found = dataset.to_table(
        columns=[] if key == "_rowid" else [key],
        with_row_id=True,
        full_text_query=lance.query.MatchQuery(" ".join(query.values()), column),
        filter=f"{key} IN ({', '.join(map(str, sorted(query)))})",
        prefilter=True,
    )
    return query.keys() & found[key].to_pylist()


def found_in_new_index(
    corpus: Corpus, params: dict[str, Any], asked: list[dict[int, str]]
) -> list[tuple[int, str]]:
    rows = sorted({row for query in asked for row in query})
    texts = pa.table({"source": rows, "text": [corpus.texts[row] for row in rows]})
    with tempfile.TemporaryDirectory() as directory:
        scratch = lance.write_dataset(texts, directory)
        scratch.create_scalar_index("text", "INVERTED", **keywords(params))
        return [
            (row, query[row]) for query in asked for row in search(scratch, "text", "source", query)
        ]


def keywords(params: dict[str, Any]) -> dict[str, Any]:
    """Takes an index's statistics, and leaves out what follows from the type of its column."""
    return {k: v for k, v in params.items() if k not in ("lance_tokenizer", "document_granularity")}

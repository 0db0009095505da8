"""Seeded rows, writes and queries.

A row has a 16-character id in no useful order, 30 words drawn from a Zipf vocabulary, and
256 floats that lie in a 24-dimensional subspace, so that nearest neighbours mean something.
That is about 1,130 bytes on disk.

append  Each write adds 200 new rows.
upsert  Each write is a merge_insert of 190 existing keys, drawn uniformly, and 10 new ones.
        On 500,000 rows the first fragment passes 10% deleted every 280 writes.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

WRITE_ROWS = 200
WRITE_SECONDS = 0.4
ROUND_SECONDS = 4
UPDATED_ROWS = 190
VOCABULARY = 65_000
WORDS_PER_ROW = 30
DIMENSIONS = 256
SUBSPACE = 24
# New keys start here whatever the table's size, so that every size takes the same appends.
FIRST_NEW_KEY = 10**9

# Rows and writes. The full size takes in three reclaims of the largest fragment.
FULL = 500_000, 1000
TOY = 5000, 60

_BASE, _WRITE, _KEYS, _QUERY, _LANGUAGE = range(5)


def _language() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(_LANGUAGE)
    syllables = np.array([c + v for c in "bcdfghklmnprstvz" for v in "aeiou"])
    drawn = rng.choice(syllables, (2 * VOCABULARY, 4)).tolist()
    lengths = rng.integers(2, 5, len(drawn))
    distinct = dict.fromkeys("".join(word[:n]) for word, n in zip(drawn, lengths, strict=True))
    words = np.array(list(distinct)[:VOCABULARY], dtype=object)
    weights = 1 / np.arange(10, 10 + VOCABULARY)
    return words, weights / weights.sum(), rng.normal(size=(SUBSPACE, DIMENSIONS)).astype("f4")


_WORDS, _FREQUENCIES, _BASIS = _language()


def key_id(key: int) -> str:
    """Scramble a key number. The multiplier is odd, so no two keys share an id."""
    return f"{int(key) * 0x9E3779B97F4A7C15 % 2**64:016x}"


def _vectors(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.normal(size=(count, SUBSPACE)).astype("f4") @ _BASIS


def _rows(keys: np.ndarray, *seed: int) -> pa.Table:
    rng = np.random.default_rng(seed)
    words = rng.choice(_WORDS, (len(keys), WORDS_PER_ROW), p=_FREQUENCIES)
    vectors = pa.array(_vectors(rng, len(keys)).ravel())
    return pa.table(
        {
            "id": [key_id(key) for key in keys],
            "text": [" ".join(row) for row in words],
            "vector": pa.FixedSizeListArray.from_arrays(vectors, DIMENSIONS),
        }
    )


@cache
def base_rows(count: int) -> pa.Table:
    return _rows(np.arange(count), _BASE)


def query_vectors(count: int) -> np.ndarray:
    return _vectors(np.random.default_rng([_QUERY, 0]), count)


def query_texts(count: int) -> list[str]:
    """Two words each, neither among the very commonest nor rare."""
    ranks = np.random.default_rng([_QUERY, 1]).integers(20, 3000, (count, 2))
    return [" ".join(pair) for pair in _WORDS[ranks]]


def rare_words(count: int) -> list[str]:
    """Words with few enough matches that all of them can be compared."""
    return _WORDS[5000 : 5000 + count].tolist()


@dataclass(frozen=True)
class Workload:
    kind: str
    rows: int
    writes: int

    @cached_property
    def keys(self) -> list[np.ndarray]:
        """The keys of each write."""
        rng = np.random.default_rng(_KEYS)
        updated = UPDATED_ROWS if self.kind == "upsert" else 0
        added, writes = WRITE_ROWS - updated, []
        for n in range(self.writes):
            old = rng.choice(self.rows + n * added, updated, replace=False)
            old[old >= self.rows] += FIRST_NEW_KEY - self.rows
            writes.append(np.concatenate([old, FIRST_NEW_KEY + n * added + np.arange(added)]))
        return writes

    def write(self, n: int) -> pa.Table:
        return _rows(self.keys[n], _WRITE, n)

    def query_ids(self, count: int) -> list[str]:
        """Ids drawn uniformly from those that the table has from the start."""
        return [key_id(key) for key in np.random.default_rng([_QUERY, 2]).choice(self.rows, count)]

    def rows_after(self, writes: int) -> pa.Table:
        """What the table must hold then, worked out without Lance."""
        keys = np.concatenate([np.arange(self.rows), *self.keys[:writes]])
        rows = pa.concat_tables([base_rows(self.rows), *map(self.write, range(writes))])
        _, from_end = np.unique(keys[::-1], return_index=True)
        return rows.take(np.sort(len(keys) - 1 - from_end))

"""Searches text and vector indices for rows that they should hold."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any

import lance
import numpy as np
import pyarrow as pa

from . import release, vocabulary
from .findings import DamageError, MismatchError, UncheckedError, blaming_index, broken_file
from .probe import Probe, among, statistics
from .values import descend, is_list, is_text, plain, quoted

ALL_PARTITIONS = 1 << 20
QUERIES = 8
TEXT_LENGTH = 10_000
FEW_WORDS_LENGTH = 2_000
# What the check of an index's vocabulary may read and ask, over all its fragments.
VOCABULARY_LENGTH = 32 << 20
VOCABULARY_QUERIES = 2_000
REJECTED = re.compile(r"Invalid user input|Not supported|LanceError\(Schema\)|FTS field")
# Some releases take these for stop words, so an index may lack them with good reason.
FORMER_STOP_WORDS = {"no", "nor", "not"}


def documents(probe: Probe) -> Iterator[list[tuple[int, str]]]:
    """Yields batches of texts, each text with its row id."""
    for values, rows in probe.samples(quoted(probe.path[:1])):
        texts, rows = descend(values, rows, probe.path[1:])
        while is_list(texts.type):
            texts, rows = descend(texts, rows, ("item",))
        if is_text(texts.type):
            yield with_joined(list(zip(rows.to_pylist(), texts.to_pylist(), strict=True)))


def with_joined(texts: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """An index may hold a row's list as one text, and a raw tokenizer then finds only that."""
    all_texts = []
    for row, group in itertools.groupby(texts, key=lambda pair: pair[0]):
        parts = [text for _, text in group]
        if len(parts) > 1:
            all_texts.append((row, " ".join(parts)))
        all_texts += [(row, part) for part in parts]
    return all_texts


def check_text(probe: Probe) -> bool:
    if not release.TOKENIZES:
        return check_few_words(probe)
    queries = sample_queries(probe, probe.index.details, 1)
    if not queries:
        return False
    if any(finds(probe, query, row) for query, row in queries.items()):
        return True
    # Only the statistics have custom stop words, and they cost more.
    params = text_params(probe)
    queries = sample_queries(probe, params, QUERIES)
    if not queries:
        return False
    if any(finds(probe, query, row) for query, row in queries.items()):
        return True
    if len(queries) == 1 and (params["stem"] or params["remove_stop_words"]):
        raise UncheckedError(
            "a search does not find the fragment's only word, which another release of Lance "
            "may have stemmed or dropped; rebuild the index"
        )
    raise DamageError("a search finds none of the sampled rows")


def text_params(probe: Probe) -> dict[str, Any]:
    with blaming_index():
        return statistics(probe.dataset, probe.index.name)["indices"][0]["params"]


def is_json(probe: Probe) -> bool:
    return not probe.in_list and probe.type_of(probe.column) == pa.json_()


def compare_words(probe: Probe, params: Any, length: int, queries: int) -> vocabulary.Outcome:
    """Searches for the words of the fragment's first texts, up to about that length in all."""
    texts = []
    for row, text in itertools.chain.from_iterable(documents(probe)):
        texts.append((row, text))
        length -= len(text)
        if length <= 0:
            break
    corpus = vocabulary.read(texts, params)
    return vocabulary.compare(probe.dataset, probe.search_column, params, corpus, queries)


def check_few_words(probe: Probe) -> bool:
    if is_json(probe):
        return False
    outcome = compare_words(probe, text_params(probe), FEW_WORDS_LENGTH, QUERIES)
    if outcome.lost and not outcome.found:
        raise DamageError("a search finds none of the sampled rows")
    return outcome.found > 0


def check_vocabulary(probe: Probe, fragments: int) -> None:
    """Finds the words that another release has stemmed otherwise, or dropped."""
    params = text_params(probe)
    if is_json(probe) or not (params["stem"] or params["remove_stop_words"]):
        return
    length = max(VOCABULARY_LENGTH // fragments, FEW_WORDS_LENGTH)
    outcome = compare_words(probe, params, length, max(VOCABULARY_QUERIES // fragments, QUERIES))
    if outcome.lost:
        raise MismatchError(
            f"a search by Lance {lance.__version__} loses at least {outcome.lost} of "
            f"{outcome.found + outcome.lost} words, as it does if another release has written "
            "the index; rebuild the index"
        )


def sample_queries(probe: Probe, params: dict[str, Any], least: int) -> dict[str, int]:
    """Returns queries, each with a row that it should find."""
    options = release.accepted(lance.tokenize, **params)
    candidates = json_queries if is_json(probe) else text_queries
    queries: dict[str, int] = {}
    for batch in documents(probe):
        for row, text in batch:
            for query in candidates(text, options)[:2]:
                queries[query] = row
            if len(queries) >= QUERIES:
                break
        if len(queries) >= least:
            break
    return queries


def text_queries(text: str, options: dict[str, Any]) -> list[str]:
    tokenizer = options.get("base_tokenizer", "simple")
    if tokenizer == "raw":
        terms = [text]
    elif tokenizer in ("simple", "whitespace"):
        # Long words are rare, and so cheap to search for.
        terms = sorted(words(text), key=len, reverse=True)[:QUERIES]
    else:
        terms = [text[:1000]]
    return [t for t in terms if t.lower() not in FORMER_STOP_WORDS and lance.tokenize(t, **options)]


def words(text: str) -> list[str]:
    found = text[:TEXT_LENGTH].split()
    # The last may have been cut.
    return found[:-1] if len(text) > TEXT_LENGTH and len(found) > 1 else found


def json_queries(text: str, options: dict[str, Any]) -> list[str]:
    """A query of a JSON document is a path, a type and a value."""
    queries = []
    for path, value in json_leaves(json.loads(text), ()):
        if any(mark in path for mark in ",;"):
            continue
        if isinstance(value, str):
            terms = [t for t in text_queries(value, options) if "," not in t and ";" not in t]
            queries += [f"{path},str,{term}" for term in terms]
        elif isinstance(value, bool):
            queries.append(f"{path},bool,{json.dumps(value)}")
        elif isinstance(value, int):
            queries.append(f"{path},number,{value}")
        if len(queries) >= QUERIES:
            break
    return queries


def json_leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from json_leaves(child, (*path, key))
    elif isinstance(value, list):
        for child in value:
            yield from json_leaves(child, path)
    else:
        yield ".".join(path), value


def finds(probe: Probe, query: str, row: int) -> bool:
    options = {}
    if probe.index.details.get("document_granularity") == "list_element":
        options["document_granularity"] = lance.query.DocumentGranularity.LIST_ELEMENT
    elif "document_granularity" in probe.index.details:
        options["document_granularity"] = lance.query.DocumentGranularity.ROW
    match = lance.query.MatchQuery(query, probe.search_column, **options)
    scanner = probe.scanner(
        full_text_query=match, disable_scoring_autoprojection=True, **among([row])
    )
    return bool(search(scanner).num_rows > 0)


def search(scanner: Any) -> pa.Table:
    """No scan can show that a text query is in order, so one that Lance rejects proves nothing."""
    try:
        return scanner.to_table()
    except BaseException as error:  # a Rust panic is not an Exception
        if REJECTED.search(str(error)) and "segment" not in str(error) and not broken_file(error):
            raise
        with blaming_index():
            raise


def check_similar(probe: Probe) -> bool:
    options = release.accepted(lance.tokenize, **probe.index.details["tokenizer"])
    for batch in documents(probe):
        for row, text in batch:
            if not lance.tokenize(text, **options):
                continue
            query = lance.query.MinHashQuery(text, probe.search_column)
            scanner = probe.dataset.scanner(
                columns=["_distance"], nearest=query, limit=1, **among([row])
            )
            if search(scanner).num_rows == 0:
                raise DamageError("a search does not find a sampled row")
            return True
    return False


def check_vectors(probe: Probe) -> bool:
    for vectors, rows in probe.samples(probe.column):
        for i, row in enumerate(rows.to_pylist()):
            query = as_query(vectors[i : i + 1])
            if query is not None:
                search_vector(probe, query, row)
                return True
    return False


def as_query(row: pa.Array) -> Any:
    """Returns a row's vector, or the first of several, or None if Lance may leave it out."""
    vector = plain(row.flatten())
    several = is_list(vector.type)
    if several:
        vector = plain(vector[:1].flatten())
    if not pa.types.is_floating(vector.type) and not pa.types.is_integer(vector.type):
        raise UncheckedError(f"lancekeeper cannot search for a vector of {vector.type}")
    numbers = vector.to_numpy(zero_copy_only=False)
    # Distances are 32-bit floats, and a vector needs a direction.
    if not 1e-15 < np.linalg.norm(numbers.astype(np.float64)) < 1e15:
        return None
    return [numbers] if several else numbers


def search_vector(probe: Probe, query: Any, row: int) -> None:
    nearest = {"column": release.column(probe.dataset, probe.index), "q": query, "k": 1}
    options = {"columns": ["_distance"], "fragments": [probe.fragment], **among([row])}
    # A query that Lance rejects must not be blamed on the index.
    probe.dataset.scanner(nearest=nearest | {"use_index": False}, **options).explain_plan()
    options |= release.accepted(probe.dataset.scanner, index_segments=probe.segments)
    for probes in 1, ALL_PARTITIONS:
        scanner = probe.dataset.scanner(nearest=nearest | {"nprobes": probes}, **options)
        with blaming_index():
            distances = scanner.to_table()["_distance"].to_pylist()
        if any(map(math.isfinite, distances)):
            return
    raise DamageError("a search does not find a sampled row")

"""Compares filters through a scalar index with the same filters by scan."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from . import release
from .findings import DamageError, blaming_index
from .probe import SAMPLE_ROWS, Probe
from .values import is_text, literals, plain, text_literal

SUBSTRING = 12
# For each type of value, the functions that its JSON index may serve, each with some literal.
JSON_GETTERS: dict[type, dict[str, str]] = {
    # A whole number may be one of a field of floats.
    int: {"json_get_float": "0.5", "json_get_int": "0"},
    float: {"json_get_float": "0.5"},
    bool: {"json_get_bool": "true"},
    str: {"json_get_string": "''"},
}


def indexed(probe: Probe, where: str) -> Any:
    # Of several indices on a column, a filter would use the first.
    options = release.accepted(probe.dataset.scanner, ignored_scalar_indices=probe.others)
    return probe.scanner(filter=where, **options)


def served(probe: Probe, where: str) -> bool:
    # A filter that Lance rejects must not be blamed on the index.
    probe.scanner(filter=where, use_scalar_index=False).explain_plan()
    with blaming_index():
        return f"]@{probe.index.name}" in indexed(probe, where).explain_plan()


def compare(probe: Probe, where: str) -> bool:
    """Returns whether the index serves the filter, and the filter matches any row."""
    if not served(probe, where):
        return False
    scanned = plain(probe.scanner(filter=where, use_scalar_index=False).to_table()["_rowid"])
    with blaming_index():
        found = plain(indexed(probe, where).to_table()["_rowid"])
    if not found.sort().equals(scanned.sort()):
        missed = pc.is_in(scanned, found).false_count
        added = len(found) - len(scanned) + missed
        raise DamageError(f"a lookup misses {missed} and adds {added} rows")
    return len(scanned) > 0


def usable(probe: Probe, expression: str, pick: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Returns a few of the values that pick makes, or none if the fragment gives none."""
    for values, _ in probe.samples(expression):
        picked = plain(pick(values.drop_null())).drop_null()
        if len(picked) > 0:
            return picked[:SAMPLE_ROWS]
    return pa.nulls(0)


def check_values(probe: Probe) -> bool:
    kind = probe.type_of(probe.column)
    if pa.types.is_nested(kind) or pa.types.is_null(kind):
        # Of such a column an index knows only which rows are null.
        nulls = compare(probe, f"{probe.column} IS NULL")
        return compare(probe, f"{probe.column} IS NOT NULL") or nulls
    if pa.types.is_boolean(kind):
        # A test for false becomes a NOT, for which releases before Lance 3 take the nulls too.
        nulls = compare(probe, f"{probe.column} IS NULL")
        return compare(probe, f"{probe.column} = true") or nulls
    if kind == pa.json_():
        # The index holds the stored bytes, not the text that a scan makes of them.
        return compare_values(probe, probe.column, f"arrow_cast({probe.column}, 'Binary')")
    return compare_values(probe, probe.column, probe.column)


def compare_values(probe: Probe, expression: str, source: str) -> bool:
    nulls = compare(probe, f"{expression} IS NULL")
    values = usable(probe, source, plain)
    if len(values) == 0:
        return nulls
    return compare(probe, f"{expression} IN ({', '.join(literals(values))})")


def check_labels(probe: Probe) -> bool:
    labels = usable(probe, probe.column, lambda lists: lists.flatten())
    if len(labels) == 0:
        return False
    return compare(probe, f"array_has_any({probe.column}, [{', '.join(literals(labels))}])")


def check_substrings(probe: Probe) -> bool:
    # Lance builds an FM index on bytes too, but has no filter that uses it.
    if not is_text(probe.type_of(probe.column)):
        return False
    texts = usable(probe, probe.column, beginnings)
    return any(
        compare(probe, f"contains({probe.column}, {text_literal(text)})")
        for text in texts.to_pylist()
    )


def beginnings(texts: pa.Array) -> pa.Array:
    """An n-gram index serves no pattern of fewer than three letters."""
    if not release.NGRAMS_FIND_ANY_TEXT:
        return pc.extract_regex(texts, f"(?P<word>[A-Za-z0-9]{{3,{SUBSTRING}}})").flatten()[0]
    long_enough = texts.filter(pc.greater_equal(pc.utf8_length(texts), 3))
    return pc.utf8_slice_codeunits(long_enough, 0, SUBSTRING)


def check_shapes(probe: Probe) -> bool:
    shapes = usable(probe, f"ST_AsText({probe.column})", with_extent)
    if len(shapes) == 0:
        return compare(probe, f"{probe.column} IS NULL")
    return compare(probe, f"ST_Intersects({probe.column}, ST_GeomFromText('{shapes[0].as_py()}'))")


def with_extent(shapes: pa.Array) -> pa.Array:
    return shapes.filter(pc.invert(pc.match_substring_regex(shapes, "EMPTY|NaN|inf")))


def check_json(probe: Probe) -> bool:
    expressions = json_expressions(probe) if release.KEEPS_JSON else []
    if not expressions:
        return False
    for expression in expressions[:-1]:
        with suppress(Exception):
            return compare_values(probe, expression, expression)
    return compare_values(probe, expressions[-1], expressions[-1])


def json_expressions(probe: Probe) -> list[str]:
    """Goes by the documents: before Lance 15 an index serves getters of other types, wrongly."""
    path = probe.index.details["path"].replace("'", "''")
    # Getters take a key. Given a path, they find nothing in a scan.
    if re.search(r"[$.\[]", path):
        return []
    arguments = f"({probe.column}, '{path}')"
    texts = usable(probe, "json_extract" + arguments, lambda x: x.filter(pc.not_equal(x, "null")))
    if len(texts) == 0:
        return []
    getters = JSON_GETTERS.get(type(json.loads(texts[0].as_py())), {})
    return [
        getter + arguments
        for getter, literal in getters.items()
        if served(probe, f"{getter}{arguments} = {literal}")
    ]

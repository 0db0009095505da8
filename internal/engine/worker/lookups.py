"""Asks indices for rows that they should hold."""

import itertools
from typing import Any

import lance
import pyarrow as pa

from . import filters, release, searches
from .findings import Findings, MismatchError, UncheckedError, blaming_index, describe, from_lance
from .probe import Probe, walk
from .values import is_list, quoted

# Each asks the index for rows, and returns False if the fragment gave it nothing to ask.
CHECKS = {
    "btree": filters.check_values,
    "bitmap": filters.check_values,
    "zonemap": filters.check_values,
    "bloomfilter": filters.check_values,
    "label_list": filters.check_labels,
    "ngram": filters.check_substrings,
    "fm": filters.check_substrings,
    "rtree": filters.check_shapes,
    "json": filters.check_json,
    "fts": searches.check_text,
    "minhashlsh": searches.check_similar,
    "vector": searches.check_vectors,
}
TRIAL_FILTERS = ["{} IS NULL", "contains({}, 'abc')", "array_has({}, 'a')", "array_has({}, 0)"]


def check_indices(
    findings: Findings, dataset: lance.LanceDataset, lookups: list[dict[str, Any]], vocabulary: bool
) -> None:
    try:
        indices = {index.name: index for index in release.indices(dataset)}
    except (RuntimeError, ValueError, OSError) as error:
        for wanted in lookups:
            with findings.checking(f"index {wanted['index']!r}", wanted["index"]):
                plan_filters(dataset, wanted["index"])
                raise UncheckedError(f"Lance cannot list the indices: {describe(error)}") from error
        return
    for wanted in lookups:
        name = wanted["index"]
        others = [other for other in indices if other != name]
        if name in indices and wanted["one_segment"] and len(indices[name].segments) > 1:
            with findings.checking(f"index {name!r}", name):
                raise MismatchError(
                    f"it has {len(indices[name].segments)} segments, and Lance "
                    f"{lance.__version__} works rightly only with one; rebuild the index"
                )
            continue
        for number in wanted["fragments"]:
            with findings.checking(f"index {name!r}, fragment {number}", name):
                if name not in indices:
                    raise UncheckedError(f"pylance {lance.__version__} does not list the index")
                probe = Probe(dataset, indices[name], dataset.get_fragment(number), others)
                check(probe, wanted["type"])
                if vocabulary and wanted["type"] == "fts":
                    searches.check_vocabulary(probe, len(wanted["fragments"]))


def plan_filters(dataset: lance.LanceDataset, name: str) -> None:
    """Finds out if this is the index whose segments disagree, which filters then name."""
    columns = [quoted(path) for path, _ in walk(dataset.lance_schema.fields())]
    for column, where in itertools.product(columns, TRIAL_FILTERS):
        try:
            dataset.scanner(filter=where.format(column)).explain_plan()
        except (ValueError, OSError) as error:
            if from_lance(error) and f"index '{name}'" in str(error):
                with blaming_index():
                    raise


def check(probe: Probe, kind: str) -> None:
    if kind and kind not in CHECKS:
        raise UncheckedError(f"lancekeeper cannot check an index of type {kind!r}")
    checks = [CHECKS[kind]] if kind else checks_by_column(probe)
    if not any(ask(probe) for ask in checks):
        probe.load(kind)


def checks_by_column(probe: Probe) -> list[Any]:
    """The oldest writers record no type. A filter that the index does not serve is not run."""
    kind = probe.type_of(probe.column)
    if pa.types.is_fixed_size_list(kind):
        return [searches.check_vectors]
    if is_list(kind):
        return [filters.check_labels]
    return [filters.check_values, searches.check_text]

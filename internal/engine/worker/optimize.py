"""Adds unindexed rows to indices."""

from typing import Any

import lance
import lance.optimize

from . import guard, release
from .create import describe
from .jobs import job
from .overtaken import mending
from .probe import statistics
from .races import persist
from .rebuild import rebuild_index
from .table import Result, Table

# The values of lance.Update in Go.
ANY_SEGMENTS, WHOLE_MERGE, REBUILD, NO_UPDATE = range(4)
# Before Lance 15, an update looks for the field of a struct at the top of the schema.
NESTED_REFUSED = "No column with name"


@job
def optimize_indices(
    table: Table,
    names: list[str],
    merge: int,
    retrain: bool,
    in_place: bool,
    stop_words: list[str] | None,
    least: dict[str, dict[str, int]],
    unlisted: bool,
) -> Result:
    dataset = table.open()
    if unlisted:
        update(dataset, {"index_names": names, "num_indices_to_merge": merge, "retrain": retrain})
        return {"version": dataset.version}
    for index in release.indices(dataset):
        if index.name in names and least_way(index, least, in_place) == NO_UPDATE:
            raise ValueError(
                f"Lance {lance.__version__} can lose rows when it writes an index of the type of "
                f"{index.name!r}; upgrade the application"
            )
        if index.name in names and would_miss_rows(dataset, index):
            raise ValueError(
                f"Lance {lance.__version__} misses rows of an IVF_RQ index under a prefilter or "
                "beside deleted rows, so none is added; upgrade the application to Lance 8 or "
                "later, or use another type of index"
            )
    if stop_words:
        names = [name for name in names if not store_stop_words(table, name, stop_words)]
    # Each commit starts from the planned version: in a later one, a column may have been replaced.
    indices = [index for index in release.indices(dataset) if index.name in names]
    most = max((len(index.segments) for index in indices), default=0)
    ways = {index.name: least_way(index, least, in_place) for index in indices}
    for index in indices:
        if ways[index.name] == REBUILD and starts_anew(dataset, index):
            ways[index.name] = WHOLE_MERGE
    for way, count in (ANY_SEGMENTS, merge), (WHOLE_MERGE, most):
        now = [name for name in ways if ways[name] == way]
        if now and not merged(table, now, count, retrain):
            ways |= dict.fromkeys(now, REBUILD)
    for name, way in ways.items():
        if way == REBUILD:
            was = describe(dataset, name, None)
            rebuild_index(table, name, was["column"], was["type"], was["params"])
    return {"version": dataset.latest_version}


def would_miss_rows(dataset: lance.LanceDataset, index: Any) -> bool:
    if release.FILTERS_RQ or family(index) != "vector":
        return False
    return statistics(dataset, index.name).get("index_type") == "IVF_RQ"


def starts_anew(dataset: lance.LanceDataset, index: Any) -> bool:
    """Is set where a merge is a rebuild, and one that keeps the parameters which we cannot read."""
    if not release.FORGETS_EMPTY_INDICES:
        return False
    present = {fragment.fragment_id for fragment in dataset.get_fragments()}
    return all(present.isdisjoint(segment.fragment_ids) for segment in index.segments)


def merged(table: Table, names: list[str], count: int, retrain: bool) -> bool:
    """Returns False where Lance would build a lone index from the rows, and cannot find them."""
    dataset = table.open()
    options = {"index_names": names, "num_indices_to_merge": count, "retrain": retrain}
    try:
        with mending(table, dataset):
            update(dataset, options)
    except (OSError, ValueError) as error:
        if len(names) == 1 and count > 0 and NESTED_REFUSED in str(error):
            return False
        raise
    return True


def family(index: Any) -> str:
    """Gives the type as Go spells it."""
    kind = index.index_type.lower()
    # Some releases know a vector index only by its details.
    if kind.startswith("ivf") or "VectorIndex" in getattr(index, "type_url", ""):
        return "vector"
    return {"inverted": "fts", "labellist": "label_list"}.get(kind, kind)


def least_way(index: Any, least: dict[str, dict[str, int]], in_place: bool) -> int:
    ways = least.get(family(index))
    if ways is None:
        return ANY_SEGMENTS
    # A release that must merge whole cannot be trusted to read several segments.
    if ways["appended"] == WHOLE_MERGE and len(index.segments) > 1:
        return REBUILD
    return ways["in_place" if in_place else "appended"]


def update(dataset: lance.LanceDataset, options: dict[str, Any]) -> None:
    """Takes the stages of optimize_indices() one by one, to ask before the last."""
    if not release.OPTIMIZES_IN_STAGES:
        guard.confirm()
        dataset.optimize.optimize_indices(**options)
        return
    plan = lance.optimize.OptimizeIndices.plan(dataset, options)
    built = [guard.report(task.execute(dataset)) for task in plan.tasks]
    merged = [guard.report(merge.execute(dataset, built)) for merge in plan.merges]
    guard.confirm()
    persist(lambda: lance.optimize.OptimizeIndices.commit(dataset, merged, options))


def store_stop_words(table: Table, name: str, words: list[str]) -> bool:
    """Rebuilds an index that uses the built-in English list, and says if it did."""
    dataset = table.open()
    # Only the statistics tell custom stop words from built-in ones.
    params = dataset.stats.index_stats(name)["indices"][0]["params"]
    if (
        not params["remove_stop_words"]
        or params["custom_stop_words"] is not None
        or params["language"] != "English"
    ):
        return False
    index = next(index for index in release.indices(dataset) if index.name == name)
    params = {key: value for key, value in params.items() if key != "lance_tokenizer"}
    column = release.column(dataset, index)
    segment = dataset.create_index_uncommitted(
        column,
        "INVERTED",
        name=name,
        replace=True,
        fragment_ids=[fragment.fragment_id for fragment in dataset.get_fragments()],
        format_version=max(1, index.segments[0].index_version),
        **(params | {"custom_stop_words": words}),
    )
    guard.report(segment)
    guard.confirm()
    with mending(table, dataset):
        persist(lambda: dataset.commit_existing_index_segments(name, column, [segment]))
    return True

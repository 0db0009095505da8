"""Adds unindexed rows to indices."""

from typing import Any

import lance
import lance.optimize

from . import guard, release
from .jobs import job
from .table import Result, Table


@job
def optimize_indices(
    table: Table, names: list[str], merge: int, retrain: bool, stop_words: list[str] | None
) -> Result:
    dataset = table.open()
    if stop_words:
        names = [name for name in names if not store_stop_words(dataset, name, stop_words)]
    if names:
        update(dataset, {"index_names": names, "num_indices_to_merge": merge, "retrain": retrain})
    return {"version": dataset.version}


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
    lance.optimize.OptimizeIndices.commit(dataset, merged, options)


def store_stop_words(dataset: lance.LanceDataset, name: str, words: list[str]) -> bool:
    """Rebuilds an index that uses the built-in English list, and says if it did."""
    # Only the statistics tell custom stop words from built-in ones.
    params = dataset.stats.index_stats(name)["indices"][0]["params"]
    if (
        not params["remove_stop_words"]
        or params["custom_stop_words"] is not None
        or params["language"] != "English"
    ):
        return False
    index = next(index for index in dataset.describe_indices() if index.name == name)
    params = {key: value for key, value in params.items() if key != "lance_tokenizer"}
    column = index.field_names[0]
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
    dataset.commit_existing_index_segments(name, column, [segment])
    return True

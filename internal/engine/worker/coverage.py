"""Finds the indices that a compaction would leave behind, which Lance only logs."""

from typing import Any

import lance

from . import release
from .errors import ObstacleError
from .findings import DamageError, blaming_index
from .probe import statistics


def require_indices_to_follow(dataset: lance.LanceDataset, fragments: list[int]) -> None:
    for index in release.indices(dataset):
        segments = [s for s in index.segments if any(f in s.fragment_ids for f in fragments)]
        if segments:
            require_to_follow(dataset, index, segments)


def require_to_follow(dataset: lance.LanceDataset, index: Any, segments: list[Any]) -> None:
    try:
        # This opens each segment as a remap does, and reads little of it.
        with blaming_index():
            kind = statistics(dataset, index.name).get("index_type")
    except DamageError as error:
        raise ObstacleError(index.name, f"Lance cannot open it ({error})") from error
    if kind == "IVF_RQ" and not release.REMAPS_RQ:
        raise ObstacleError(
            index.name,
            f"Lance {lance.__version__} spoils an IVF_RQ index when it moves its rows",
            "upgrade the application to Lance 8 or later, or use another type of index",
        )
    for segment in segments:
        if getattr(segment, "covering_fields", None):
            raise ObstacleError(index.name, "it carries other columns, which Lance cannot remap")
        if index.index_type == "Inverted" and is_legacy_text(dataset, segment):
            raise ObstacleError(index.name, "Lance cannot remap a text index of 0.27 or earlier")


def is_legacy_text(dataset: lance.LanceDataset, segment: Any) -> bool:
    """Later formats have the same index version at first, and their tokens in parts."""
    if not release.FINDS_FILES:
        return False
    tokens = f"_indices/{segment.uuid}/tokens.lance"
    return segment.index_version == 0 and dataset.new_file_session().contains(tokens)

"""Builds an index in parts, and commits them together."""

import os
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import lance
from lance.indices import IndexConfig, IndicesBuilder

from . import cluster, guard, release
from .jobs import job
from .overtaken import mending
from .progress import Meter
from .races import persist
from .table import Result, Table
from .tasks import CORES, execute


@job
def create_index(
    table: Table,
    name: str,
    column: str,
    kind: str,
    params: dict[str, Any],
    parts: list[list[int]] | None,
    keep: int,
    training: dict[str, int] | None,
) -> Result:
    dataset = table.open()
    index_type, options = spell(kind, params)
    if not parts or not release.BUILDS_IN_PARTS:
        create = dataset.create_index if kind.startswith("ivf_") else dataset.create_scalar_index
        guard.confirm()
        with mending(table, dataset):
            create(column, index_type, name=name, replace=True, train=bool(parts), **options)
        return describe(dataset, name, kind)

    if training:
        Meter(f"training {name}")
        model = train(dataset, column, kind, params, training)
        if model is None:
            parts = [[fragment for part in parts for fragment in part]]
        else:
            options = {k: v for k, v in options.items() if k != "target_partition_size"} | model
    at_once = min(len(parts), CORES)
    if kind == "fts":
        options |= share_machine(at_once)
    rows = {f.fragment_id: f.physical_rows for f in dataset.get_fragments()}
    options |= {"name": name}
    tasks = []
    for part in parts:
        size = sum(rows[f] for f in part)
        tasks.append(partial(build_part, column, index_type, options | place(kind), part, size))
    segments = execute(table, f"building {name}", tasks, at_once)

    count = len(segments)
    if count > keep:
        runs = [segments[i * count // keep : (i + 1) * count // keep] for i in range(keep)]
        segments = execute(table, f"merging {name}", [partial(merge, r) for r in runs], at_once)
    # The parts cover every fragment, so this one commit also removes each old segment.
    with mending(table, dataset):
        persist(lambda: dataset.commit_existing_index_segments(name, column, segments))
    return describe(dataset, name, kind)


def place(kind: str) -> dict[str, str]:
    """Chooses a part's directory, so that the daemon knows it even if the build is cut short."""
    # On Ray, Lance chooses anew for each try, so a retry never writes over a lost task's files.
    # For the other types it always chooses.
    if cluster.ADDRESS or not kind.startswith(("fts", "ivf_")):
        return {}
    segment = str(uuid.uuid4())
    guard.report_segment(segment)
    return {"index_uuid": segment}


def spell(kind: str, params: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Returns the type and the keywords as pylance wants them."""
    if kind in ("zonemap", "bloomfilter"):
        return IndexConfig(kind, params), {}  # as keywords they would be ignored
    if params.get("max_token_length") == 0:
        params = params | {"max_token_length": None}
    return "INVERTED" if kind == "fts" else kind.upper(), dict(params)


def share_machine(at_once: int) -> dict[str, int]:
    """Divides the cores and the memory among full-text builds that run together."""
    if cluster.ADDRESS:
        return {"num_workers": 1}  # a task has reserved one core
    share = {"num_workers": max(1, CORES // at_once)}
    megabytes = int(os.environ.get("LANCEKEEPER_MEMORY_LIMIT", "0")) >> 20
    if megabytes:
        share["memory_limit"] = max(megabytes // 4 // at_once, 32 * share["num_workers"])
    return share


def train(
    dataset: lance.LanceDataset,
    column: str,
    kind: str,
    params: dict[str, Any],
    sizes: dict[str, int],
) -> dict[str, Any] | None:
    """Trains one model for all parts, without which they could never merge.

    Returns None for a column that pylance's builder does not take.
    """
    metric = params.get("metric", "l2")
    try:
        builder = IndicesBuilder(dataset, column)
    except (KeyError, TypeError):  # nested, or several to a row
        return None
    partitions = sizes["partitions"]
    ivf = builder.train_ivf(partitions, distance_type=metric, sample_rate=sizes["partition_rate"])
    model = {"num_partitions": partitions, "ivf_centroids": ivf.centroids}
    if kind.endswith("_pq"):
        bits = params.get("num_bits", 8)
        rate = sizes["code_rate"]
        pq = builder.train_pq(ivf, params["num_sub_vectors"], sample_rate=rate, num_bits=bits)
        model["pq_codebook"] = pq.codebook
    if kind.endswith("_rq"):
        model["num_bits"] = params.get("num_bits", 5)
        native: Any = lance.lance
        model["rabitq_model"] = native.indices.build_rq_model(builder.dimension, model["num_bits"])
    return model


def build_part(
    column: str,
    index_type: Any,
    options: dict[str, Any],
    fragments: list[int],
    rows: int,
    dataset: lance.LanceDataset,
    advance: Callable[[float], None],
) -> Any:
    def report(event: Any) -> None:
        # Going through the rows is most of the work, and the only stage that can be sized.
        if event.unit == "rows" and event.completed:
            advance(0.9 * event.completed / max(rows, 1))

    # Listening costs a quick build more than it tells.
    if isinstance(index_type, str) and index_type.startswith(("INVERTED", "NGRAM", "IVF_")):
        options = options | {"progress_callback": report}
    return dataset.create_index_uncommitted(
        column, index_type, replace=True, fragment_ids=fragments, **options
    )


def merge(segments: list[Any], dataset: lance.LanceDataset, _: Callable[[float], None]) -> Any:
    return dataset.merge_existing_index_segments(segments) if len(segments) > 1 else segments[0]


@job
def describe_index(table: Table, name: str) -> Result:
    return describe(table.open(), name, None)


def describe(dataset: lance.LanceDataset, name: str, built: str | None) -> Result:
    """Gives an index's definition. Of one just built, the caller knows the parameters."""
    index = next((index for index in release.indices(dataset) if index.name == name), None)
    if index is None:
        raise ValueError(f"pylance {lance.__version__} finds no index {name!r}")
    told: Result = {"type": built, "params": {}, "segment": index.segments[0].uuid}
    told["column"] = release.column(dataset, index)
    if built:
        return told
    stats = dataset.stats.index_stats(name)
    first = stats["indices"][0]
    kind = first.get("index_type", stats["index_type"]).lower()
    if kind == "n/a" and not index.details:  # it has no fragment left, and only its type is known
        kind = index.index_type.lower()
    told["type"] = {"inverted": "fts", "labellist": "label_list"}.get(kind, kind)
    if told["type"] == "fts":
        told["params"] = first["params"] | {
            "max_token_length": first["params"]["max_token_length"] or 0
        }
    elif kind.startswith("ivf_"):
        codes = first["sub_index"]
        found = (
            codes.get("params", {})
            | codes
            | {"num_bits": codes.get("nbits", codes.get("num_bits"))}
        )
        found |= {"metric": first["metric_type"], "num_partitions": first["num_partitions"]}
        names = "metric num_partitions num_sub_vectors num_bits m ef_construction max_level"
        told["params"] = {k: found[k] for k in names.split() if found.get(k) is not None}
    else:
        names = "rows_per_zone number_of_items probability"
        told["params"] = {k: first[k] for k in names.split() if k in first}
    return told

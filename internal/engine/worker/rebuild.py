"""Builds an existing index anew."""

from typing import Any

from .create import create_index
from .jobs import job
from .table import Result, Table

# Of other types, describe_index does not give the whole definition.
KINDS = ("btree", "bitmap", "label_list", "ngram", "zonemap", "bloomfilter", "fts")


@job
def rebuild_index(
    table: Table, name: str, column: str, kind: str, params: dict[str, Any]
) -> Result:
    if kind not in KINDS and not kind.startswith("ivf_"):
        raise ValueError(
            f"lancekeeper cannot read the definition of the {kind} index {name!r}; "
            "have the application create it again"
        )
    if kind == "fts":
        params = {k: v for k, v in params.items() if k != "lance_tokenizer"}
    fragments = [fragment.fragment_id for fragment in table.open().get_fragments()]
    parts = [fragments] if fragments else None
    return create_index(table, name, column, kind, params, parts, keep=1, training=None)

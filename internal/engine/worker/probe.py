"""One fragment as one index should hold it."""

import os
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import lance
import pyarrow as pa

from . import release
from .findings import UncheckedError, blaming_index
from .values import Path, is_list, plain, quoted

# Asked for an index's statistics, Lance would otherwise commit to a table of an old writer.
os.environ["LANCE_AUTO_MIGRATION"] = "false"

SAMPLE_ROWS = 4
SEARCH_ROWS = 1024


@dataclass
class Probe:
    dataset: lance.LanceDataset
    index: Any
    fragment: Any
    # The names of the table's other indices.
    others: list[str]

    @property
    def path(self) -> Path:
        for path, field in walk(self.dataset.lance_schema.fields()):
            if field.id() == self.index.fields[0]:
                return path
        raise UncheckedError("its column is not in the schema")

    @property
    def column(self) -> str:
        return quoted(self.path)

    @property
    def in_list(self) -> bool:
        return self.named_path != self.path

    @property
    def named_path(self) -> Path:
        """The path without the items of lists, which a search does not name."""
        names = list(self.path[:1])
        kind = self.dataset.schema.field(self.path[0]).type
        for name in self.path[1:]:
            if is_list(kind):
                kind = kind.field(0).type
            else:
                names.append(name)
                kind = kind.field(name).type
        return tuple(names)

    @property
    def search_column(self) -> str:
        """Some searches compare names as text, so only what needs quotes has them."""
        names = self.named_path
        return ".".join(quoted([name]) if re.search(r"\W", name) else name for name in names)

    @property
    def segments(self) -> list[str]:
        number = self.fragment.fragment_id
        return [s.uuid for s in self.index.segments if number in s.fragment_ids]

    def type_of(self, expression: str) -> pa.DataType:
        return self.dataset.scanner(columns={"value": expression}).projected_schema[0].type

    def samples(self, expression: str) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Yields values and their row ids: a few at random, then all, for a caller that goes on."""
        options = {"columns": {"value": expression}, "with_row_id": True}
        offset = random.randrange(max(self.fragment.count_rows() - SAMPLE_ROWS, 0) + 1)
        few = self.fragment.scanner(offset=offset, limit=SAMPLE_ROWS, **options).to_table()
        yield plain(few["value"]), plain(few["_rowid"])
        for batch in self.fragment.scanner(batch_size=SEARCH_ROWS, **options).to_batches():
            yield plain(batch["value"]), batch["_rowid"]

    def scanner(self, **query: Any) -> Any:
        return self.dataset.scanner(
            columns=[], with_row_id=True, fragments=[self.fragment], **query
        )

    def load(self, kind: str) -> None:
        """Reads the index's files. That is all to check where no query finds a row through it."""
        with blaming_index():
            if not release.PREWARMS_UNOPENED and kind != "json":
                statistics(self.dataset, self.index.name)
            prewarm = self.dataset.prewarm_index
            prewarm(self.index.name, **release.accepted(prewarm, index_segments=self.segments))


def walk(fields: list[Any], above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for field in fields:
        path = (*above, field.name())
        yield path, field
        yield from walk(field.children(), path)


def statistics(dataset: lance.LanceDataset, name: str) -> dict[str, Any]:
    return dataset.stats.index_stats(name)


def among(rows: list[int]) -> dict[str, Any]:
    return {"filter": f"_rowid IN ({', '.join(map(str, rows))})", "prefilter": True}

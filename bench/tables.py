"""Base tables and fresh rebuilds, and what is on disk under a table.

Each is written by lancedb as one fragment, with a BTree, a full-text index and IVF_PQ on
lancedb's defaults. They are slow to build, so they are cached under a digest of what goes in.

Training takes no seed, and at times leaves a partition nearly empty. optimize() repairs that, and
then rewrites the whole table once more. To spare it that bad luck, such a table is built again.
"""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import lancedb
import pyarrow as pa
from lancedb.index import FTS, BTree, IvfPq

from bench.checks import InvalidRunError, progress, require
from bench.run import HOME
from bench.workload import WRITE_ROWS, Workload, base_rows


def open_table(path: Path) -> Any:
    """Open a table on a connection of its own, so that no two share a cache."""
    connection = lancedb.connect(path.parent, read_consistency_interval=timedelta(0))
    return connection.open_table(path.stem)


def create(path: Path, rows: pa.Table) -> Any:
    return lancedb.connect(path.parent).create_table(path.stem, rows)


def base(rows: int) -> Path:
    return _cached(f"base-{rows}", [], lambda: base_rows(rows))


def fresh(load: Workload) -> Path:
    """The rows as they are half way through the workload, written and indexed from scratch."""
    inputs = [[keys.tolist() for keys in load.keys], load.write(0).to_pylist()]
    return _cached(f"{load.kind}-{load.rows}", inputs, lambda: load.rows_after(load.writes // 2))


def _cached(name: str, inputs: list[Any], rows: Callable[[], pa.Table]) -> Path:
    # A sample of the generator's output changes with any of its parameters.
    recipe = repr([lancedb.__version__, base_rows(100).to_pylist(), inputs, "settled"])
    path = HOME / "tables" / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}.lance"
    if not path.exists():
        progress(f"building {name}, which later runs reuse")
        unfinished = path.with_suffix(".unfinished.lance")
        _build(unfinished, rows())
        unfinished.rename(path)
    return path


def _build(path: Path, rows: pa.Table) -> None:
    for _ in range(10):
        shutil.rmtree(path, ignore_errors=True)
        table = create(path, rows)
        for column, config in ("id", BTree()), ("text", FTS()), ("vector", IvfPq()):
            table.create_index(column, config=config)
        require(fragments(table) == 1, f"{path} was written as more than one fragment")
        built = table.version
        table.optimize()
        if table.version == built:
            return
        progress("optimize() found work on the new table, so it is built again")
    raise InvalidRunError(f"optimize() found work on every build of {path}")


def clone(source: Path, target: Path) -> Path:
    """Copy a table. Lance never edits data or index files, so those are hard links."""

    def place(old: str, new: str) -> None:
        shared = Path(old).relative_to(source).parts[0] in ("data", "_indices")
        (os.link if shared else shutil.copy)(old, new)

    shutil.copytree(source, target, copy_function=place)
    return target


def fragments(table: Any) -> int:
    return table.stats()["fragment_stats"]["num_fragments"]


def index_directories(path: Path) -> int:
    return len(os.listdir(path / "_indices"))


def size(path: Path) -> int:
    """Passes over the files that vanish meanwhile."""
    total = 0
    for directory, _, names in os.walk(path):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.stat(os.path.join(directory, name)).st_size
    return total


def rows_bytes(base: Path, load: Workload) -> int:
    """What a workload's writes take when they are stored as the base table's rows are."""
    return size(base / "data") * load.writes * WRITE_ROWS // load.rows


class Ledger:
    """Counts the bytes of every file that appears under a table, or is replaced there."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._files: dict[tuple[str, int], int] = {}
        self.take()

    def take(self) -> dict[str, int]:
        """Return the bytes that are new since the last call, by top-level directory."""
        files, new = {}, dict[str, int]()
        for directory, _, names in os.walk(self._path):
            top = os.path.relpath(directory, self._path).split(os.sep)[0]
            for name in names:
                stat = os.stat(path := os.path.join(directory, name))
                files[path, stat.st_mtime_ns] = stat.st_size
                if (path, stat.st_mtime_ns) not in self._files:
                    new[top] = new.get(top, 0) + stat.st_size
        self._files = files
        return new

"""Takes back what an index commit should not have brought, after the application came between.

Older releases commit an index though its column was dropped meanwhile, and then every filter
fails. Some also commit one that was dropped, or that holds values since replaced in place.
They build and commit in one call, so this can only follow it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import lance

from . import guard, release
from .errors import TableChangedError, classify
from .table import Table

# A try writes only a manifest, and loses only to a write of the same fragments.
TRIES = 50


@contextmanager
def mending(table: Table, dataset: lance.LanceDataset) -> Iterator[None]:
    """Goes around one commit of indices through the dataset."""
    read_version = dataset.version
    yield
    if release.SEES_DROPPED_COLUMNS or dataset.version <= read_version + 1:
        return
    committed: Any = dataset.read_transaction(dataset.version)
    columns = {index.name: index.fields[0] for index in committed.operation.new_indices}
    planned = dataset.checkout_version(read_version)
    before = dataset.checkout_version(dataset.version - 1)
    fields = dict(subtrees(before.lance_schema.fields()))
    dropped = names(planned) - names(before)
    unwanted = [name for name, field in columns.items() if field not in fields or name in dropped]
    for name in unwanted:
        guard.confirm()
        table.open(latest=True).drop_index(name)
    if not release.SEES_REPLACED_COLUMNS:
        written = {part for field in columns.values() for part in fields.get(field, ())}
        take_out_replaced(table, planned, before, written)
    if unwanted:
        raise TableChangedError(f"index {unwanted[0]!r} or its column was dropped meanwhile")


def subtrees(fields: list[Any]) -> Iterator[tuple[int, set[int]]]:
    """Yields each field's id, with that and those below it. A file may list only the leaves."""
    for field in fields:
        below = dict(subtrees(field.children()))
        yield field.id(), {field.id(), *below}
        yield from below.items()


def names(dataset: lance.LanceDataset) -> set[str]:
    return {index.name for index in release.indices(dataset)}


def homes(dataset: lance.LanceDataset, fields: set[int]) -> dict[int, dict[int, str]]:
    """Gives, for each fragment, the data file that each of the fields is in."""
    return {
        fragment.fragment_id: {
            field: file.path
            for file in fragment.metadata.files
            for field in fields.intersection(file.fields)
        }
        for fragment in dataset.get_fragments()
    }


def take_out_replaced(
    table: Table, planned: lance.LanceDataset, before: lance.LanceDataset, fields: set[int]
) -> None:
    """Commits an update that changes no row, for which Lance takes the fragments out of indices."""
    was = homes(planned, fields)
    changes = {
        number: {field for field, _ in files.items() ^ was[number].items()}
        for number, files in homes(before, fields).items()
        if number in was and files != was[number]
    }
    if not changes:
        return
    replaced = set().union(*changes.values())
    # An index on a list names the list, and not its items.
    above = [field for field, parts in subtrees(before.lance_schema.fields()) if parts & replaced]
    for tries_left in reversed(range(TRIES)):
        guard.confirm()
        latest = table.open(latest=True)
        fragments = [f.metadata for f in latest.get_fragments() if f.fragment_id in changes]
        update = lance.LanceOperation.Update([], fragments, [], above, [])
        try:
            lance.LanceDataset.commit(
                latest, update, read_version=latest.version, storage_options=table.storage_options
            )
        except OSError as error:
            if classify(error) != "conflict" or not tries_left:
                raise
        else:
            return

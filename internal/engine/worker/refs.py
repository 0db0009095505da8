"""Tags versions, and goes back to one."""

from . import guard
from .errors import TableChangedError
from .jobs import job
from .table import Result, Table


@job
def retag(table: Table, name: str, remove: list[str] | None) -> None:
    dataset = table.open()
    guard.confirm()
    if name:
        dataset.tags.create(name, table.version)
    for old in remove or []:
        dataset.tags.delete(old)


@job
def restore(table: Table, version: int, whatever: bool) -> Result:
    old = table.open().checkout_version(version)
    guard.confirm()
    # A restore conflicts with nothing, and would undo a write that nobody was asked about.
    if not whatever and old.latest_version != table.version:
        raise TableChangedError("a writer has just committed; stop it, or pass --yes")
    old.restore()
    return {"version": old.version}

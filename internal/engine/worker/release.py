"""How pylance's calls differ between releases. No other module asks which release this is.

What a release may be trusted with is decided in Go, from internal/lance.
"""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import lance
import lance.optimize

MAJOR = int(lance.__version__.split(".")[0])

# Before, prewarm_index fails on a vector index that nothing else has opened.
PREWARMS_UNOPENED = MAJOR >= 2
# The storage of a table can be asked whether it has a file.
FINDS_FILES = MAJOR >= 2
# Before, google_base_url is ignored, and requests go to Google itself.
FOLLOWS_GCS_URL = MAJOR >= 7
# Before, a remap scrambles the codes of an IVF_RQ index, whose type only its files may tell.
REMAPS_RQ = MAJOR >= 8
# Before, its searches miss about half the rows under a prefilter, or once any row is deleted.
FILTERS_RQ = MAJOR >= 8
# An index commit leaves out fragments whose column, even a list, was replaced during the build.
SEES_REPLACED_COLUMNS = MAJOR >= 12
# An index commit fails if its column was dropped during the build.
SEES_DROPPED_COLUMNS = MAJOR >= 15
# lance.tokenize shows what a text index would make of a text.
TOKENIZES = MAJOR >= 11
# Before, a JSON index takes no new rows, has no statistics, and misses nulls even when new.
KEEPS_JSON = MAJOR >= 11
# A compaction can be planned for some fragments alone.
EXCLUDES_FRAGMENTS = MAJOR >= 11
# Every type of index can be built in parts, and committed apart from that.
BUILDS_IN_PARTS = MAJOR >= 13
# An index that has no fragment left has no statistics, and its update builds it from the rows.
FORGETS_EMPTY_INDICES = MAJOR >= 13
# A compaction copies pages. Releases from 3 on offer it, but we have not seen it work there.
COPIES_PAGES = MAJOR >= 13
# OptimizeIndices has a plan, tasks and a commit.
OPTIMIZES_IN_STAGES = MAJOR >= 15
# A deferred compaction is added to a reuse index that exists, even if no index has its rows.
RECORDS_EVERY_MOVE = MAJOR >= 15
# Before, a sound n-gram index finds nothing for a pattern without three plain letters in a row.
NGRAMS_FIND_ANY_TEXT = MAJOR >= 15

if MAJOR < 1:
    # It looks for the parts of a compaction's record under a name that it does not define.
    lance.LanceTransaction = lance.LanceOperation

if MAJOR < 15:
    # These releases build it with too few arguments, and so cannot read the record of a remap.
    lance.LanceOperation.RewrittenIndex = lambda *_, **__: None


def accepted(function: Callable[..., Any], **keywords: Any) -> dict[str, Any]:
    """Returns those of the keywords that the function has in this release."""
    known = inspect.signature(function).parameters
    return {name: value for name, value in keywords.items() if name in known}


def compaction_options(options: dict[str, Any]) -> Any:
    """Returns those of the options that this release has. It would reject the others."""
    # The list of some releases misspells the threshold, which they all take.
    known = {*lance.optimize.CompactionOptions.__annotations__, "materialize_deletions_threshold"}
    return {name: value for name, value in options.items() if name in known}


def commit_compaction(dataset: lance.LanceDataset, results: list[Any], defer: bool) -> None:
    commit = lance.optimize.Compaction.commit
    # Without the options the commit remaps at once.
    commit(dataset, results, **accepted(commit, options={"defer_index_remap": defer}))


def indices(dataset: lance.LanceDataset) -> list[Any]:
    """Is describe_indices(), as far as the worker uses it."""
    if MAJOR >= 1:
        return dataset.describe_indices()
    by_name: dict[str, Any] = {}
    for entry in dataset.list_indices():
        listed: Any = entry
        index = by_name.setdefault(listed["name"], SimpleNamespace(segments=[], details={}))
        index.name = listed["name"]
        index.index_type = listed["type"]
        index.fields = [dataset.lance_schema.field(name).id() for name in listed["fields"]]
        index.segments.append(SimpleNamespace(**listed))
    return list(by_name.values())


def column(dataset: lance.LanceDataset, index: Any) -> str:
    """Gives the path of an index's column. Before Lance 8, field_names has only its last part."""
    if MAJOR >= 8:
        return str(index.field_names[0])
    listed: list[Any] = dataset.list_indices()
    return next(str(entry["fields"][0]) for entry in listed if entry["name"] == index.name)

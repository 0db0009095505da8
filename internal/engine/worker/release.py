"""How pylance's calls differ between releases. No other module asks which release this is.

What a release may be trusted with is decided in Go, from internal/lance.
"""

import lance

MAJOR = int(lance.__version__.split(".")[0])

# OptimizeIndices has a plan, tasks and a commit.
OPTIMIZES_IN_STAGES = MAJOR >= 15
# A compaction can also repack columns, and be set off by small files.
COMPACTS_BY_SCOPE = MAJOR >= 15
# A scan can be told which scalar indices not to use.
IGNORES_NAMED_INDICES = MAJOR >= 15
# Before, a sound n-gram index finds nothing for a pattern without three plain letters in a row.
NGRAMS_FIND_ANY_TEXT = MAJOR >= 15

if MAJOR < 15:
    # These releases build it with too few arguments, and so cannot read the record of a remap.
    lance.LanceOperation.RewrittenIndex = lambda *_, **__: None

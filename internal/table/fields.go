package table

// The numbers of the protobuf fields that are read, by message.

const (
	mapKey   = 1
	mapValue = 2

	timeSeconds = 1
	timeNanos   = 2

	anyTypeURL = 1
	anyValue   = 2

	uuidBytes = 1
)

const (
	manifestColumn          = 1
	manifestFragment        = 2
	manifestVersion         = 3
	manifestIndexSection    = 6
	manifestTime            = 7
	manifestReaderFlags     = 9
	manifestWriterFlags     = 10
	manifestTransactionFile = 12
	manifestWriter          = 13
	manifestDataFormat      = 15
	manifestConfig          = 16
	manifestBlobDataset     = 17
	manifestBase            = 18
	manifestOldTransaction  = 21
	manifestFragmentTree    = 22
	manifestTransaction     = 23

	writerLibrary = 1
	writerVersion = 2

	dataFormatVersion = 2

	baseID     = 1
	baseName   = 2
	baseIsRoot = 3
	basePath   = 4

	columnName       = 2
	columnID         = 3
	columnParent     = 4
	columnType       = 5
	columnExtension  = 9
	columnMetadata   = 10
	columnPrimaryKey = 12
)

const (
	fragmentID              = 1
	fragmentDataFile        = 2
	fragmentDeletions       = 3
	fragmentRows            = 4
	fragmentExternalRowIDs  = 6
	fragmentExternalUpdated = 8
	fragmentExternalCreated = 10
	fragmentOverlay         = 11

	overlayDataFile = 1

	dataFilePath      = 1
	dataFileColumns   = 2
	dataFilePositions = 3
	dataFileMajor     = 4
	dataFileMinor     = 5
	dataFileSize      = 6
	dataFileBase      = 7

	deletionsType        = 1
	deletionsReadVersion = 2
	deletionsID          = 3
	deletionsRows        = 4
	deletionsPath        = 5
	deletionsBase        = 7
	deletionsInline      = 8

	externalPath   = 1
	externalOffset = 2
	externalSize   = 3
)

const (
	sectionIndex = 1

	indexUUID      = 1
	indexColumns   = 2
	indexName      = 3
	indexBuilt     = 4
	indexFragments = 5
	indexDetails   = 6
	indexFormat    = 7
	indexBase      = 9
	indexFile      = 10

	indexFilePath = 1
	indexFileSize = 2
)

const (
	reuseInline   = 1
	reuseExternal = 2

	reuseContentVersion = 1

	reuseVersionBefore = 1
	reuseVersionGroup  = 3

	reuseGroupOld = 2
	reuseGroupNew = 3

	reuseDigestID = 1
)

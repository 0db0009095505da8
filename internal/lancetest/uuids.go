package lancetest

// IndexedUUIDs overwrites a table with 200 values of 16 bytes, of which a zonemap has the first 100.
const IndexedUUIDs = `
def uuids(first):
    return pa.table({"uuid": pa.array([i.to_bytes(16, "big") for i in range(first, first + 100)], pa.binary(16))})
lance.write_dataset(uuids(0), path, mode="overwrite").create_scalar_index("uuid", "ZONEMAP")
lance.write_dataset(uuids(100), path, mode="append")`

// CountUUID takes the number of one of those values, and gives the rows that a filter for it finds.
const CountUUID = `result = lance.dataset(path).to_table(filter="uuid = arrow_cast(X'%032x', 'FixedSizeBinary(16)')").num_rows`

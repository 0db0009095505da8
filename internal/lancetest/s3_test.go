package lancetest

import "testing"

func TestTablesLiveOnS3(t *testing.T) {
	s3 := S3.Start(t)
	table := Lance(t).Create(t, s3.URI("db/t.lance"), Spec{Rows: 100, Indices: []string{"btree"}})
	other := table.With(LanceDB(t, "0.40.0"))
	other.Append(t, 10)
	table.Delete(t, 5, 15)
	table.Check(t)
	other.Check(t)
	_, ok := Files(t, s3.Dir(table.Path))["_versions/18446744073709551611.manifest"]
	if !ok {
		t.Error("version 4 is not in the server's directory")
	}
}

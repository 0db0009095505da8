package pick

import (
	"fmt"
	"testing"

	"lancekeeper/internal/table"
)

func TestFragmentsAreDividedBySize(t *testing.T) {
	for _, c := range []struct {
		sizes []int64
		n     int
		want  string
	}{
		{[]int64{5, 5, 5, 5}, 2, "[[0 1] [2 3]]"},
		{[]int64{90, 10, 10, 10, 60}, 2, "[[0] [1 2 3 4]]"},
		{[]int64{1, 1, 100, 1, 1}, 3, "[[0 1] [2] [3 4]]"},
		{[]int64{0, 0}, 8, "[[0] [1]]"},
		{[]int64{3, 9, 4}, 1, "[[0 1 2]]"},
	} {
		var fragments []table.Fragment
		for i, size := range c.sizes {
			fragments = append(fragments, table.Fragment{ID: uint32(i), Rows: 1, Bytes: size})
		}
		if got := fmt.Sprint(Parts(fragments, c.n)); got != c.want {
			t.Errorf("%v into %d: got %s, want %s", c.sizes, c.n, got, c.want)
		}
	}
}

package table

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"
)

// sidecar is what is known about the directory of a data file's blob payloads.
type sidecar struct {
	bytes int64
	// changed is the directory's modification time on a local disk.
	changed time.Time
	// last is the highest payload number that was ever seen in it.
	last uint32
}

// Lance numbers payloads from 1, and names each by its number's bits in reverse.
func payloadName(number uint32) string { return fmt.Sprintf("%032b.blob", bits.Reverse32(number)) }

func payloadNumbers(names []string) []uint32 {
	var numbers []uint32
	for _, name := range names {
		digits, isPayload := strings.CutSuffix(name, ".blob")
		n, err := strconv.ParseUint(digits, 2, 32)
		if isPayload && err == nil {
			numbers = append(numbers, bits.Reverse32(uint32(n)))
		}
	}
	slices.Sort(numbers)
	return numbers
}

// lastPayload returns the highest of sorted numbers. It gives 0 where most are
// unused, as when writers share a data file and each takes a range.
func lastPayload(numbers []uint32) uint32 {
	if len(numbers) == 0 || int(numbers[len(numbers)-1]) > 2*len(numbers) {
		return 0
	}
	return numbers[len(numbers)-1]
}

func missingPayloads(names []string, lastSeen uint32) []string {
	numbers := payloadNumbers(names)
	var missing []string
	for i := range max(lastPayload(numbers), lastSeen) {
		_, there := slices.BinarySearch(numbers, i+1)
		if !there {
			missing = append(missing, payloadName(i+1))
		}
	}
	return missing
}

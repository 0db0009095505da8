package main

import (
	"fmt"

	"lancekeeper/internal/advise"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/state"
	"lancekeeper/internal/words"
)

// total sums up a plan.
type total struct {
	Tables int `json:"tables"`
	// Unmeasured counts those that are in no sum.
	Unmeasured int `json:"unmeasured,omitempty"`
	pass.Estimate
	InheritedBytes int64 `json:"inherited_bytes,omitempty"`
}

func sum(results []result) total {
	t := total{Tables: len(results)}
	t.FreeWithKeep = map[string]int64{}
	for _, r := range results {
		e := r.Estimate
		if e == nil {
			t.Unmeasured++
			continue
		}
		t.DiskBytes += e.DiskBytes
		t.WriteBytes += e.WriteBytes
		t.FreeBytes += e.FreeBytes
		t.LaterBytes += e.LaterBytes
		t.InheritedBytes += r.InheritedBytes
		// A table has no such figures if keep makes no difference to it, so the gains are summed.
		for keep, bytes := range e.FreeWithKeep {
			t.FreeWithKeep[keep] += bytes - e.FreeBytes
		}
	}
	for keep := range t.FreeWithKeep {
		t.FreeWithKeep[keep] += t.FreeBytes
	}
	return t
}

func (t total) print() {
	fmt.Printf("%s, %s on disk", words.Count(t.Tables, "table"), size(t.DiskBytes))
	if t.Unmeasured > 0 {
		fmt.Printf(", without %d that could not be measured", t.Unmeasured)
	}
	fmt.Printf(".\nUpkeep would write %s and free %s.", size(t.WriteBytes), size(t.FreeBytes))
	if t.LaterBytes > 0 {
		fmt.Printf(" Another %s goes as it expires.", size(t.LaterBytes))
	}
	keep := advise.BestKeep(t.FreeWithKeep, t.FreeBytes)
	if keep != "" {
		fmt.Printf("\nWith --keep %s it would free %s.", keep, size(t.FreeWithKeep[keep]))
	} else if t.InheritedBytes > 0 {
		fmt.Printf("\nAnother %s is in versions from before lancekeeper came. With --keep they expire too.", size(t.InheritedBytes))
	}
	fmt.Print("\n\n")
}

func printOutcome(results []result) {
	var steps int
	var written, freed int64
	for _, r := range results {
		for _, run := range r.Runs {
			steps++
			written += run.Figures[state.BytesWritten]
			freed += run.Figures[state.BytesFreed]
		}
	}
	fmt.Printf("\n%s wrote %s and freed %s.\n", words.Count(steps, "step"), size(written), size(freed))
}

package lancetest

import "flag"

var long = flag.Bool("long", false, "run the costly tests at their full size, and every test of buckets on every cloud")

// Size returns full with -long, and else usual.
func Size[T any](usual, full T) T {
	if *long {
		return full
	}
	return usual
}

// Command outside uses what release 37cefed offered to another module, and
// prints what it finds. Its argument is a directory that holds t.lance.
// It writes to the current directory.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"
)

const patience = time.Minute

var root, workDir string

func main() {
	root = os.Args[1]
	workDir = must(os.Getwd())
	usePolicy()
	useProblems()
	usePlans()
	useEvents()
	useTriggers()
	useDaemon()
}

// say prints one line, without the names of temporary directories.
func say(values ...any) {
	fmt.Print(strings.NewReplacer(root, "ROOT", workDir, "DIR").Replace(fmt.Sprintln(values...)))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// asJSON sorts the keys, whose order means nothing.
func asJSON(value any) string {
	var decoded any
	check(json.Unmarshal(must(json.Marshal(value)), &decoded))
	return string(must(json.Marshal(decoded)))
}

func receive[T any](from <-chan T) T {
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		panic("nothing arrived")
	}
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

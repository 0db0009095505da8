// Package parse reads the kinds of value that several packages take from people.
package parse

import "strings"

// Bool reads YAML's and Lance's spellings of true and false, in any case.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "y", "1":
		return true, true
	case "false", "no", "off", "n", "0":
		return false, true
	}
	return false, false
}

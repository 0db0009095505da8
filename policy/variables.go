package policy

import (
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// A bare $ stays, because namespaced tables have one in their name.
var variable = regexp.MustCompile(`\$?\$\{[^}]*\}?`)

var plainVariable = regexp.MustCompile(`^\$\{[A-Za-z_]\w*\}$`)

// expand runs after parsing, so that a variable's value is never read as YAML.
func (l *loader) expand(n *node, text string) {
	n.text = variable.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		n.source = text
		if !plainVariable.MatchString(match) {
			l.problem(n.line, "a variable is written ${NAME}, with no default; for the characters themselves write $${")
			n.failed = true
			return ""
		}
		// An empty value would turn "${DATA}/" into the root directory.
		value := os.Getenv(match[2 : len(match)-1])
		if value == "" {
			l.problem(n.line, "%s is not set in the environment, or is empty", match)
			n.failed = true
		}
		return value
	})
	n.weight += len(n.text) / 64 // or aliases of one long text would cost nothing
}

// redact keeps what came from the environment, which may be a secret, out of an error's message.
func (n *node) redact(err error) string {
	if n.source == "" {
		return err.Error()
	}
	if errors.As(err, new(cronError)) {
		return n.source + " is not a schedule"
	}
	return strings.ReplaceAll(err.Error(), strconv.Quote(strings.TrimSpace(n.text)), n.source)
}

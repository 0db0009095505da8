package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"lancekeeper/internal/state"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

func printJSON(value any) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}

// plain keeps control characters in a name from steering the terminal.
func plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func plainLines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = plain(lines[i])
	}
	return strings.Join(lines, "\n")
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func moment(t time.Time) string {
	return t.Local().Format("2006-01-02 15:04:05") + " (" + humanize.Time(t) + ")"
}

func printLine(action policy.Action, word, text string) {
	fmt.Printf("  %-17s %-9s %s\n", action, word, plain(text))
}

func heading(name, uri string) string {
	if name == "" {
		return plain(uri)
	}
	return plain(name + " (" + uri + ")")
}

// printResult leaves out the idle actions, unless verbose is set.
func printResult(r result, dryRun, verbose bool) {
	fmt.Println(heading(r.Name, r.URI))
	if r.Table.Version != 0 {
		fmt.Printf("  %s\n", describeTable(r.Table))
	}
	if len(r.Clients.Writers) > 0 {
		fmt.Printf("  %s\n", plain(describeClients(r.Clients)))
	}
	for _, run := range r.Runs {
		printLine(run.Action, string(run.Outcome), describeRun(run))
	}
	if r.Error != "" {
		fmt.Println("  error:", plain(r.Error))
		return
	}
	if r.Held != "" {
		fmt.Println("  held:", plain(r.Held))
	}
	for _, problem := range r.Problems {
		fmt.Println("  problem:", plain(problem))
	}
	if r.Refused != "" {
		fmt.Println("  refused:", plain(r.Refused))
	}
	for _, step := range r.Steps {
		ran := slices.ContainsFunc(r.Runs, func(run state.Run) bool { return run.Action == step.Action })
		idle := !step.Wanted() && step.Bytes == 0 && step.Inherited == 0
		if !ran && (verbose || !idle) || step.Alert {
			printStep(step, dryRun)
		}
	}
	if r.InheritedBytes > 0 {
		printLine("", "", "the versions from before hold "+size(r.InheritedBytes))
	}
	for _, warning := range r.Warnings {
		fmt.Println("  warning:", plain(warning))
	}
	for _, risk := range r.Clients.Risks {
		if dryRun {
			fmt.Println("  risk:", plain(risk))
		}
	}
}

func describeClients(c policy.Clients) string {
	engine := "no engine fits"
	if c.Engine != "" {
		engine = "engine " + c.Engine
	}
	return fmt.Sprintf("used with Lance %s; %s; maintained by %s", strings.Join(c.Writers, " and "), engine, c.Maintainer)
}

func printStep(step policy.Step, detailed bool) {
	word := "-"
	switch {
	case step.Run:
		word = "would run"
	case step.Alert:
		word = "withheld"
	case !step.Next.IsZero():
		word = "waits"
	}
	printLine(step.Action, word, step.Reason)
	var details []string
	if !step.Run && !step.Next.IsZero() {
		details = append(details, "next: "+moment(step.Next))
	}
	if step.Rule != "" {
		details = append(details, "rule: "+step.Rule)
	}
	if detailed && len(details) > 0 {
		printLine("", "", strings.Join(details, "; "))
	}
}

func describeTable(s table.Summary) string {
	if s.Version == 0 {
		return "its figures are unknown"
	}
	return fmt.Sprintf("version %d: %s rows (%s unindexed, %s deleted) in %s, %s", s.Version, humanize.Comma(s.Rows),
		humanize.Comma(s.UnindexedRows), humanize.Comma(s.DeletedRows), english.Plural(s.Fragments, "fragment", ""), size(s.Bytes))
}

func describeRun(run state.Run) string {
	if run.Error != "" {
		return run.Error
	}
	var figures []string
	for _, name := range slices.Sorted(maps.Keys(run.Figures)) {
		value := humanize.Comma(run.Figures[name])
		rest, isSize := strings.CutPrefix(name, "bytes_")
		switch {
		case isSize:
			figures = append(figures, size(run.Figures[name])+" "+rest)
		case name == state.CPUMilliseconds:
			figures = append(figures, (time.Duration(run.Figures[name])*time.Millisecond).String()+" of CPU")
		case run.Figures[name] != 0:
			figures = append(figures, strings.ReplaceAll(name, "_", " ")+": "+value)
		}
	}
	return fmt.Sprintf("%s (%s)", strings.Join(figures, ", "), run.End.Sub(run.Start).Round(time.Millisecond))
}

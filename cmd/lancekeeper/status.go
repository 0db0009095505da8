package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/words"
)

func (a *app) statusCommand() *cobra.Command {
	var filter api.Filter
	cmd := &cobra.Command{
		Use:   "status [TABLE]",
		Short: "Show how the running daemon's tables stand, worst first",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if filter.Limit < 1 {
				return usagef("--limit must be at least 1")
			}
			if filter.State != "" && !slices.Contains(api.States, filter.State) {
				return usagef("--state %q is none of %v", filter.State, api.States)
			}
			target, err := a.loadTarget(cmd.Context(), args)
			if err != nil {
				return err
			}
			client, err := a.connect(cmd.Context(), target.config)
			switch {
			case errors.Is(err, api.ErrNoDaemon):
				return fmt.Errorf("%w\nStart one with \"lancekeeper run\", "+
					"or name its policy with --config. \"lancekeeper plan\" needs no daemon", err)
			case err != nil:
				return err
			case target.directory:
				filter.Search = target.uri + "/"
			case target.tables[0] != "":
				return a.showTable(cmd.Context(), client, target.tables[0])
			}
			status, err := client.Status(cmd.Context(), filter)
			if err != nil {
				return err
			}
			if a.asJSON {
				return printJSON(status)
			}
			return printStatus(status, client.URL)
		},
	}
	a.daemonFlags(cmd)
	cmd.Flags().IntVar(&filter.Limit, "limit", 50, "show the worst `n` tables")
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", fmt.Sprintf("show only the tables in one `state` of %v", api.States))
	return cmd
}

func printStatus(status api.Status, url string) error {
	var counts []string
	total := 0
	for _, state := range api.States {
		n := status.Counts[state]
		if n > 0 {
			counts = append(counts, humanize.Comma(int64(n))+" "+string(state))
			total += n
		}
	}
	if total == 0 {
		counts = []string{"none under " + plain(strings.Join(status.Roots, ", "))}
	}
	fmt.Printf("%s: %s (%s)\n", english.Plural(total, "table", ""), strings.Join(counts, ", "), url)
	fmt.Println(describeTotals(status.Totals))
	if status.Paused {
		fmt.Println(`All upkeep is paused until "lancekeeper resume".`)
	}
	for _, problem := range status.Problems {
		fmt.Println("problem:", plain(problem))
	}
	if len(status.Tables) == 0 {
		return nil
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "\nSTATE\tTABLE\tUNINDEXED\tFRAGMENTS\tLAST\tNEXT")
	for _, t := range status.Tables {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%s\n", t.State, plain(cmp.Or(t.Name, t.URI)), humanize.Comma(t.UnindexedRows),
			humanize.Comma(int64(t.Fragments)), describeLast(t.Last), plain(describeNext(t)))
	}
	more := status.Total - len(status.Tables)
	if more > 0 {
		fmt.Fprintf(out, "and %s more; raise --limit to see them\n", humanize.Comma(int64(more)))
	}
	err := out.Flush()
	for _, t := range status.Tables {
		if len(t.Problems) > 0 {
			fmt.Printf("\n%s is %s\n", plain(t.URI), t.State)
		}
		for _, problem := range t.Problems {
			fmt.Println(" ", plain(problem))
		}
	}
	return err
}

func describeTotals(t api.Totals) string {
	cpu := time.Duration(t.CPUSeconds * float64(time.Second))
	text := fmt.Sprintf("upkeep so far: %s written, %s freed, %s of CPU", size(t.WrittenBytes), size(t.FreedBytes), words.Span(cpu))
	if t.Measured.IsZero() {
		return text
	}
	return fmt.Sprintf("disk: %s, of which %s reclaimable; %s", size(t.DiskBytes), size(t.ReclaimableBytes), text)
}

func describeLast(last *api.Outcome) string {
	if last == nil {
		return "-"
	}
	return fmt.Sprintf("%s %s, %s", last.Action, last.Outcome, humanize.Time(last.Time))
}

func describeNext(t api.Table) string {
	next := t.Next
	switch {
	case t.Running != nil:
		return fmt.Sprintf("%s running for %s: %s", t.Running.Action, time.Since(t.Running.Time).Round(time.Second), t.Running.Reason)
	case t.Looked.IsZero():
		return "a first look"
	case next == nil:
		return "-"
	case t.Paused:
		return fmt.Sprintf("%s after resume: %s", next.Action, next.Reason)
	case time.Until(next.Time) < time.Second:
		return fmt.Sprintf("%s now: %s", next.Action, next.Reason)
	default:
		return fmt.Sprintf("%s in %s: %s", next.Action, strings.TrimSpace(humanize.RelTime(time.Now(), next.Time, "", "")), next.Reason)
	}
}

func (a *app) showTable(ctx context.Context, client api.Client, uri string) error {
	t, err := client.Detail(ctx, uri)
	if err != nil {
		return err
	}
	if a.asJSON {
		return printJSON(t)
	}
	fmt.Printf("%s is %s\n  %s\n  last: %s\n  next: %s\n", plain(t.URI), t.State, describeTable(t.Summary), describeLast(t.Last),
		plain(describeNext(t.Table)))
	fmt.Printf("  %s\n", describeTotals(t.Totals))
	if len(t.Clients.Writers) > 0 {
		fmt.Printf("  %s\n", plain(describeClients(t.Clients)))
	}
	for _, problem := range append(t.Problems, t.Failures...) {
		fmt.Println("  problem:", plain(problem))
	}
	for _, warning := range t.Warnings {
		fmt.Println("  warning:", plain(warning))
	}
	for _, d := range t.Decisions {
		word := "-"
		switch {
		case d.Alert:
			word = "withheld"
		case !d.Time.IsZero():
			word = "waits"
		case d.Wanted:
			word = "due"
		}
		printLine(d.Action, word, d.Reason)
	}
	return nil
}

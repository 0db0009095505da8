package main

import (
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lancekeeper/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a real writer against the daemon on a scratch table, and measure the effect",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := demo.Run(cmd.Context(), os.Stderr, a.log)
			if err != nil {
				return err
			}
			if a.asJSON {
				return printJSON(result)
			}
			out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
			fmt.Fprintln(out, "\n\tbefore\tafter")
			row := func(name string, cell func(demo.Figures) string) {
				fmt.Fprintf(out, "%s\t%s\t%s\n", name, cell(result.Before), cell(result.After))
			}
			row("rows", func(f demo.Figures) string { return humanize.Comma(f.Rows) })
			row("fragments", func(f demo.Figures) string { return fmt.Sprint(f.Fragments) })
			row("unindexed rows", func(f demo.Figures) string { return humanize.Comma(f.UnindexedRows) })
			row("index directories", func(f demo.Figures) string { return fmt.Sprint(f.IndexDirs) })
			row("disk use", func(f demo.Figures) string { return size(f.DiskBytes) })
			for _, query := range []string{"key", "text", "vector"} {
				row(query+" query time", func(f demo.Figures) string { return fmt.Sprintf("%.1f ms", f.QueryMillis[query]) })
			}
			fmt.Fprintln(out,
				"\nEvery row is there, and indexed queries equal scans.\nOn your own data, start with: lancekeeper plan DIRECTORY")
			return out.Flush()
		},
	}
	a.jsonFlag(cmd)
	return cmd
}

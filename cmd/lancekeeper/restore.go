package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/parse"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/store"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// restoration is a restore that has been made.
type restoration struct {
	pass.Undo
	Verified pass.Verdict `json:"verified"`
}

func (a *app) restoreCommand() *cobra.Command {
	var to string
	var yes bool
	cmd := &cobra.Command{
		Use:   "restore TABLE --to TAG|VERSION|TIME",
		Short: "Bring an old version back as the latest",
		Long: `Shows what will be undone, and asks. It then pauses the table, commits the old version anew, and verifies it.
The application's later writes are undone too. "lancekeeper resume" lets upkeep go on.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if strings.TrimSpace(to) == "" {
				return usagef(`say what to bring back with --to; "lancekeeper history" names versions, and "inspect" snapshots`)
			}
			return a.restore(cmd.Context(), args[0], strings.TrimSpace(to), yes)
		},
	}
	a.daemonFlags(cmd)
	cmd.Flags().StringVar(&to, "to", "", `a tag, a version, or a time such as "2026-06-10 14:30"`)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

// restore plans every table first, so that one which cannot go back stops all.
func (a *app) restore(ctx context.Context, location, to string, yes bool) error {
	target, err := a.loadTables(ctx, location)
	if err != nil {
		return err
	}
	if len(target.tables) > 1 && strings.Trim(to, "0123456789") == "" {
		return usagef("each table numbers its own versions; name one table, or give a time or a tag")
	}
	undos, err := a.planRestores(ctx, target, to)
	if err != nil {
		return err
	}
	if !yes && !confirmed() {
		return errors.New("nothing was restored; answer yes, or pass --yes")
	}
	runner, closeAll, err := a.newRunner(ctx, target.config, false)
	if err != nil {
		return err
	}
	defer closeAll()
	return forEach(a, target, func(uri string) (restoration, error) {
		return a.restoreOne(ctx, runner, undos[uri], yes)
	}, printRestoration)
}

func (a *app) planRestores(ctx context.Context, t target, to string) (map[string]pass.Undo, error) {
	runner, closeAll, err := a.newRunner(ctx, t.config, true)
	if err != nil {
		return nil, err
	}
	defer closeAll()
	out := os.Stdout
	if a.asJSON {
		out = os.Stderr
	}
	undos := map[string]pass.Undo{}
	for _, uri := range t.tables {
		err = mayChange(ctx, t.config, uri, false)
		if err != nil {
			return nil, err
		}
		undos[uri], err = runner.PlanRestore(ctx, uri, to)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", uri, err)
		}
		fmt.Fprintf(out, "%s\n%s", heading(t.config.Name(uri), uri), plainLines(describeUndo(undos[uri])))
	}
	return undos, nil
}

func describeUndo(u pass.Undo) string {
	text := fmt.Sprintf("  goes from version %d back to %d, of %s\n", u.From.Version, u.To.Version, moment(u.Committed))
	text += fmt.Sprintf("  has %s rows, and will have %s\n", humanize.Comma(u.From.Rows), humanize.Comma(u.To.Rows))
	text += fmt.Sprintf("  undoes %s by the application, and %s of upkeep", words.Count(u.Writes, "write"), words.Count(u.Upkeep, "commit"))
	if u.Pruned > 0 {
		text += fmt.Sprintf(", and %s since pruned", words.Count(u.Pruned, "version"))
	}
	if len(u.Lost) > 0 {
		text += "\n  loses " + strings.Join(u.Lost, ", ")
	}
	return text + "\n"
}

func confirmed() bool {
	fmt.Fprint(os.Stderr, "Restore? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	yes, _ := parse.Bool(strings.TrimSpace(answer))
	return yes
}

func (a *app) restoreOne(ctx context.Context, runner *pass.Runner, undo pass.Undo, yes bool) (restoration, error) {
	err := a.pauseEverywhere(ctx, runner, undo.URI)
	if err != nil {
		return restoration{}, fmt.Errorf("pausing %s: %w", undo.URI, err)
	}
	restore := func() (pass.Verdict, error) { return runner.Restore(ctx, undo, yes) }
	verdict, err := retryWhileLocked(ctx, restore)
	for errors.Is(err, store.ErrLocked) && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "waiting for the step under way; the status page can cancel it")
		verdict, err = retryWhileLocked(ctx, restore)
	}
	if err != nil {
		return restoration{}, fmt.Errorf("%s stays paused: %w", undo.URI, err)
	}
	if verdict.Held != "" {
		err = errReported
	}
	return restoration{undo, verdict}, err
}

// pauseEverywhere uses our own state store unless a daemon keeps the table.
func (a *app) pauseEverywhere(ctx context.Context, runner *pass.Runner, uri string) error {
	config, err := policy.Load(a.configFile, nil)
	if err != nil {
		return err
	}
	client, err := a.connect(ctx, config)
	if err == nil {
		_, err = client.SetPaused(ctx, uri, true)
	}
	refusal, refused := errors.AsType[*api.Error](err)
	if a.mayActAlone(err) || refused && refusal.Status == http.StatusNotFound {
		return runner.State.SetPaused(ctx, uri, true)
	}
	return err
}

func printRestoration(r restoration) error {
	fmt.Printf("Restored version %d of %s. To take that back, restore version %d.\n", r.To.Version, plain(r.URI), r.From.Version)
	printVerdict(r.Verified)
	fmt.Println("The table is paused until:", plain(words.Command("lancekeeper", "resume", r.URI)))
	return nil
}

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
)

// browser is a headless Chromium that can reach loopback only.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) *browser {
	var path string
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if found, err := exec.LookPath(name); err == nil {
			path = found
		}
	}
	if path == "" && os.Getenv("CI") == "true" {
		t.Fatal("chromium is not on PATH")
	} else if path == "" {
		t.Skip("the status page is tested in chromium, which is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, closeAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	messages, complaints := chromedp.Console(ctx), make(chan []string)
	go func() {
		var all []string
		for message, err := range messages {
			if err != nil {
				break
			}
			// Exceptions and breaches of the content policy end up here.
			if !strings.Contains(message.Text, "401") && message.Type != "debug" {
				all = append(all, message.Text)
			}
		}
		complaints <- all
	}()
	t.Cleanup(func() {
		closeBrowser()
		closeAllocator()
		if all := <-complaints; len(all) > 0 {
			t.Errorf("the console has %q", all)
		}
	})
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	must(b.t, err)
	return value
}

// await waits until an element can be seen, and shows a text.
func (b *browser) await(selector, text string) {
	b.t.Helper()
	eventually(b.t, selector+" shows "+text, func() bool {
		const visible = `[...document.querySelectorAll(%q)].some((x) => x.checkVisibility() && x.textContent.includes(%q))`
		return b.eval(fmt.Sprintf(visible, selector, text)) == "true"
	})
}

// click finds and clicks in one step, since a refresh may replace the element.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(selector, "")
	b.eval(fmt.Sprintf(`document.querySelector(%q).click()`, selector))
}

func TestTheStatusPageWithThousandsOfTablesAndATrickyName(t *testing.T) {
	const shown = `<img src=x onerror="document.title='run'"> "a" & 'b' #?%20`
	const name = shown + ".lance"
	b := openBrowser(t)
	c := newConsole(t, "token_file: token\ntriggers: {filesystem: false}")
	c.setToken("open-sesame")
	// Lance itself cannot write below every name that a directory can have.
	tb := c.create("plain.lance", small)
	tb.Append(t, 10)
	tricky := filepath.Join(c.root, name)
	must(t, os.Rename(tb.Path, tricky))
	manifests, err := filepath.Glob(filepath.Join(c.create("t0.lance", lancetest.Spec{Rows: 10}).Path, "_versions", "*.manifest"))
	must(t, err)
	thousands := lancetest.Size(1, 10)
	last := thousands*1000 - 2
	for i := 1; i <= last; i++ {
		dir := filepath.Join(c.root, fmt.Sprintf("t%d.lance", i), "_versions")
		must(t, os.MkdirAll(dir, 0o755))
		must(t, os.Link(manifests[0], filepath.Join(dir, filepath.Base(manifests[0]))))
		must(t, os.Symlink("../t0.lance/data", filepath.Join(dir, "..", "data")))
	}
	c.start()

	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate("http://"+c.address))
	b.await("#login", "needs its token")
	b.do(chromedp.SendKeys("#token", "wrong\n"))
	b.await("#notices", "not the daemon's token")
	b.do(chromedp.SendKeys("#token", c.token+"\n"))
	b.await("#states", fmt.Sprintf("%d,000 ok", thousands))
	b.await("#tables tbody tr:first-child a", shown)
	b.click(`[data-key="Next"]`)
	b.await("#pager", fmt.Sprintf("51 to 100 of %d,000", thousands))
	if rows := b.eval(`document.querySelectorAll("#tables tbody tr").length`); rows != "50" {
		t.Errorf("%s rows are on the page", rows)
	}
	b.do(chromedp.SendKeys("#search", fmt.Sprint("T", last)))
	b.await("#tables tbody tr:only-child", fmt.Sprint("t", last))

	b.click(".brand")
	b.click(`#tables a[title*="onerror"]`)
	b.await("h1", shown)
	b.await("#summary", "Maintained by")
	b.await("#decisions", "optimize_indices.min_unindexed_rows")
	b.click(`button[data-action="optimize_indices"]`)
	b.await("#runs tbody", "10 → 0")
	b.await("figure:first-child .mark.ok", "optimize indices")
	b.await("figure:last-child", "all files")
	if drawn := b.eval(`[...document.querySelectorAll("figure .line")].filter((x) => x.getBBox().width > 0).length`); drawn != "4" {
		t.Errorf("%s of 4 lines are drawn", drawn)
	}
	b.click(`#summary button[data-route="pause"]`)
	b.await("h1 .badge", "paused")
	c.awaitState(tricky, api.Paused)
	b.click(".brand")
	b.click(`#states [data-key="paused"]`)
	b.await("#tables tbody tr:only-child", shown)

	if got := b.eval(`[document.title, document.querySelectorAll("main img").length]`); got != "lancekeeper,0" {
		t.Errorf("a name became markup: %s", got)
	}
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"light", "dark"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		must(t, err)
		backgrounds[b.eval(`getComputedStyle(document.body).backgroundColor`)] = true
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark have the backgrounds %v", backgrounds)
	}
	b.do(chromedp.Navigate("about:blank")) // or it would ask a daemon that has stopped
}

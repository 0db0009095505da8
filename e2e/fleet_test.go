package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
)

var screenshots = flag.String("screenshots", "", "keep pictures of the status page in this `directory`")

// shortenRoot keeps the test's own directory out of the manual's pictures.
const shortenRoot = `(() => {
	const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
	while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data.replace(/\/\S+\/\d+\/tables/g, "/srv/lance");
})()`

// survey checks a view at a desk and on a phone, in light and dark.
func (b *browser) survey(name, readable string) {
	b.t.Helper()
	for _, width := range []int64{390, 1280} {
		for _, scheme := range []string{"dark", "light"} {
			b.do(chromedp.EmulateViewport(width, 900))
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			must(b.t, err)
			const overflowing = `[document.documentElement, ...document.querySelectorAll(".scroll")]
				.filter((x) => x.scrollWidth > x.clientWidth)`
			if n := b.eval(overflowing + ".length"); n != "0" {
				b.t.Errorf("%s scrolls sideways at %d px", name, width)
			}
			if b.eval(fmt.Sprintf(`document.querySelector(%q).getBoundingClientRect().width > 200`, readable)) != "true" {
				b.t.Errorf("in %s at %d px, %s is squeezed", name, width, readable)
			}
			if *screenshots != "" {
				b.eval(shortenRoot)
				picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
				must(b.t, err)
				must(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o600))
			}
		}
	}
}

func TestTheFleetWithAFailingTableAmongThreeHundred(t *testing.T) {
	b := openBrowser(t)
	c := newConsole(t, "defaults: {cooldown: 1s, snapshots: {daily: 7}, optimize_indices: {min_unindexed_rows: 2000}}")
	app := lancetest.Lance(t)
	docs := filepath.Join(c.root, "docs.lance")
	at := map[string]any{"path": docs}
	app.Call(t, documents+`lance.write_dataset(batch(12_000), path, max_rows_per_file=1000).create_scalar_index("key", "BTREE")`, at, nil)
	seed := c.create("tenant_000.lance", lancetest.Spec{Rows: 10})
	for i := 1; i < 298; i++ {
		must(t, os.CopyFS(filepath.Join(c.root, fmt.Sprintf("tenant_%03d.lance", i)), os.DirFS(seed.Path)))
	}
	broken := c.create("support_tickets_emea_2026_with_attachments_and_embeddings.lance", lancetest.Spec{Rows: 10})
	manifests, err := filepath.Glob(filepath.Join(broken.Path, "_versions", "*.manifest"))
	must(t, err)
	must(t, os.WriteFile(manifests[0], []byte(strings.Repeat("torn", 20)), 0o600))
	c.start()
	const writes = 14
	for i := 1; i <= writes; i++ {
		app.Call(t, documents+`lance.write_dataset(batch(400), path, mode="append")`, at, nil)
		c.awaitTable(docs, "is seen", func(d api.Detail) bool { return d.Rows == int64(12_000+400*i) })
		if *screenshots != "" {
			time.Sleep(2 * time.Second)
		}
	}

	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate("http://"+c.address))
	b.await("#states", "299 ok")
	b.await("#tables tbody tr:first-child .problem", "manifest")
	b.await("#tables tbody tr:first-child td:nth-child(3)", "unknown")
	b.await("#fleet", "measured")
	b.survey("fleet", "#tables tbody td:nth-child(2)")
	b.click(`[data-key="sort-bytes"]`)
	b.await("#tables tbody tr:first-child a", "docs")
	b.click(`[data-key="sort-name"]`)
	b.await(`th [aria-current]`, "Table ▲")
	b.click(`[data-key="sort-name"]`)
	b.await("#tables tbody tr:first-child a", "tenant_297")
	b.do(chromedp.SendKeys("#search", "tables"))
	b.await("#tables", "No table matches")
	b.click(".brand")
	b.await("#pager", "of 300")
	b.do(chromedp.SendKeys("#search", "docs "))
	b.await("#tables tbody tr:only-child", "docs")

	b.click("#tables tbody a")
	b.await("#advice", "{column: vector, type: ivf_pq}")
	b.await("#snapshots", "lancekeeper-")
	b.click(`button[data-route="verify"]`)
	b.await("#summary .notice", "is sound")
	rises := b.eval(`new Set(document.querySelector("figure .line").getAttribute("d").match(/V[\d.]+/g)).size >= 5`)
	if rises != "true" {
		t.Error("the backlog chart lacks its sawtooth")
	}
	b.survey("table", "#summary .notice")

	b.eval(`(() => {
		const press = () => document.querySelector("#daemon button").click();
		press();
		setTimeout(press, 300);
	})()`)
	b.await("#daemon", "Resume all")
	time.Sleep(time.Second) // for the second click, which must do nothing
	if !c.awaitState(docs, api.Paused).Paused {
		t.Error("two clicks resumed")
	}
	b.click(".brand")
	b.click("#tables tbody tr:first-child a")
	b.await("#summary .notice.bad", "manifest")
	b.survey("failing", "#summary .notice")
	b.do(chromedp.Navigate("about:blank"))
}

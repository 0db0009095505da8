import { chart } from "./chart.js";
import { count, el, show, size, span, when, words } from "./dom.js";
import { badge, button, dim, figure, known, link, next, table, totals } from "./parts.js";

const ranges = { "1 h": 3600e3, "24 h": 86400e3, "7 d": 7 * 86400e3, all: Infinity };
const shownRuns = 25;

function notices(t) {
  const notice = (tone, ...text) => el("p", { class: `notice ${tone}` }, text);
  const verified = t.verified && (t.verified.problems?.length
    ? notice("bad", "Verified ", when(t.verified.time), ": ", t.verified.problems.join("; "))
    : notice("ok", `Version ${t.verified.version} is sound. Verified `, when(t.verified.time), "."));
  return [
    [...(t.problems ?? []), ...(t.failures ?? [])].map((text) => notice("bad", text)),
    t.warnings?.map((text) => notice("", text)),
    t.running && notice("info", next(t)),
    t.queued?.map((action) => notice("info", `${words(action || "upkeep")} is queued, and starts when a worker is free.`)),
    t.declined && Date.now() - new Date(t.declined.time) < 60e3 &&
      notice("info", `${words(t.declined.action || "upkeep")} did not run: ${t.declined.reason}`),
    verified,
  ];
}

function showSummary(t, status) {
  const counted = (name, value) => figure(name, known(t, count(value)));
  show("summary",
    el("div", { class: "bar" },
      el("h1", {}, el("a", { href: "#" }, "Tables"), " / ", el("span", { title: t.uri }, t.name), " ", badge(t.state)),
      el("div", { class: "buttons" },
        t.running && button("Cancel", "cancel", t.uri),
        button("Verify", "verify", t.uri),
        !t.paused && button("Run what is due", "run", t.uri),
        !status.paused && (t.paused ? button("Resume", "resume", t.uri) : button("Pause", "pause", t.uri)))),
    notices(t),
    el("dl", { class: "card" },
      counted("Rows", t.rows), counted("Deleted rows", t.deleted_rows), counted("Version", t.version),
      counted("Versions kept", t.versions), counted("Index segments", t.segments), figure("Last look", t.looked ? when(t.looked) : "not yet")),
    totals(t.totals),
    t.clients && el("p", { class: "dim" }, `Used with Lance ${t.clients.writers.join(" and ")}. Engine: ${t.clients.engine || "none fits"}. `,
      `Maintained by ${t.clients.maintainer}.`, t.replica && ` Replica: ${t.replica}.`, t.reuse_versions > 0 && ` Deferred compactions: ${count(t.reuse_versions)}.`),
    t.clients?.risks?.map((text) => el("p", { class: "dim" }, `Risk: ${text}`)));
}

export function showAdvice(advice) {
  show("advice", advice.length > 0 && [el("h2", {}, "Advice ", el("span", { class: "dim" }, "entries for the policy's tables")),
    advice.map((a) => el("div", { class: "card advice" }, el("p", {}, a.reason), a.policy && el("pre", {}, a.policy)))]);
}

export function showDetail(t, runs, status, view) {
  showSummary(t, status);
  showCharts(t, runs, view);
  show("decisions", t.decisions.length > 0 && [el("h2", {}, "Decisions"),
    table("decisions", ["Action", "When", "Why", "Rule", ""], t.decisions.map((d) => [
      words(d.action),
      t.queued?.includes(d.action) ? badge("queued") : d.alert ? badge("withheld") : d.time ? when(d.time) : d.wanted ? "due" : dim("not due"),
      d.reason, dim(d.rule), d.enabled && !t.paused && button("Run now", "run", t.uri, d.action),
    ]))]);
  show("snapshots", t.snapshots && [el("h2", {}, "Snapshots ", el("span", { class: "dim" }, "lancekeeper restore TABLE --to TAG")),
    table("snapshots", ["Taken", "Version#", "Tag"], t.snapshots.map((s) => [when(s.time), count(s.version), el("code", {}, s.tag)]))]);
  const change = (run, key) => (run.before[key] === run.after[key] ? dim(count(run.after[key])) : `${count(run.before[key])} → ${count(run.after[key])}`);
  show("runs", el("h2", {}, "Latest runs"), runs.length === 0 ? el("p", { class: "card empty" }, "None so far.")
    : table("runs", ["Ended", "Action", "Outcome", "Took#", "Unindexed#", "Fragments#", "Versions#", "Why"], runs.slice(-shownRuns).reverse().map((run) => {
      const took = new Date(run.end) - new Date(run.start);
      return [
        when(run.end), words(run.action), badge(run.outcome), took < 1000 ? `${took} ms` : span(took),
        change(run, "unindexed_rows"), change(run, "fragments"), change(run, "versions"),
        [run.reason, run.error && el("div", { class: "problem" }, run.error)],
      ];
    })));
}

function showCharts(t, runs, view) {
  const at = (time, figures) => ({ ...figures, time: +new Date(time) });
  const points = [
    ...t.samples.map((sample) => at(sample.time, sample)),
    ...runs.flatMap((run) => [at(run.start, run.before), at(run.end, run.after)]),
    ...(t.looked && !t.running ? [at(t.looked, t)] : []),
  ].filter((point) => point.version).sort((a, b) => a.time - b.time);
  // All files are measured less often than the live ones, and are never fewer.
  let disk;
  for (const point of points) {
    disk = point.disk_bytes ?? disk;
    if (disk) point.disk_bytes = Math.max(disk, point.bytes);
  }
  const range = Object.hasOwn(ranges, view.range) ? view.range : "24 h";
  const to = Math.max(Date.now(), points.at(-1)?.time ?? 0);
  const from = Math.min(to - 10e3, Math.max(to - ranges[range], points[0]?.time ?? to));
  const short = new Intl.NumberFormat("en", { notation: "compact" }).format;
  const draw = (title, actions, format, base, ...series) =>
    chart({ title, series, format, base, points, from, to, runs: runs.filter((run) => actions.test(run.action)) });
  show("charts", points.length > 0 && [
    el("div", { class: "bar" }, el("h2", {}, "Over time ", el("span", { class: "dim" }, "▼ marks a run")),
      el("nav", { "aria-label": "Time range" }, Object.keys(ranges).map((name) =>
        el("a", { class: "chip", href: link({ table: t.uri, range: name }), "aria-current": name === range && "true", "data-key": name }, name)))),
    el("div", { class: "charts" },
      draw("Backlog", /index|indices|remap/, short, 10, { key: "unindexed_rows", name: "unindexed rows" }),
      draw("Fragments", /compact/, short, 10, { key: "fragments", name: "now" }),
      draw("Disk", /prune|sweep/, size, 1024, { key: "bytes", name: "live" },
        { key: "disk_bytes", name: "all files", note: t.totals.measured && `measured ${when(t.totals.measured).textContent}` }))]);
}

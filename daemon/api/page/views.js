import { chart } from "./chart.js";
import { count, el, show, size, span, when, words } from "./dom.js";

export const pageSize = 50;
const states = ["held", "unhealthy", "paused", "working", "waiting", "ok"];
const ranges = { "1 h": 3600e3, "24 h": 86400e3, "7 d": 7 * 86400e3, all: Infinity };
const shownRuns = 25;

export function link(view) {
  return "#" + new URLSearchParams(Object.entries(view).filter(([, value]) => value));
}

const badge = (state) => el("span", { class: `badge ${state}` }, state);
const dim = (...children) => el("div", { class: "dim" }, children);

const button = (label, route, uri, action) =>
  el("button", { "data-route": route, "data-uri": uri, "data-action": action, "data-key": action ?? route.replace("resume", "pause") }, label);

// A heading that ends in # stands over numbers.
function table(name, headings, rows) {
  const numeric = (i) => headings[i].endsWith("#") && "number";
  return el("div", { class: "card scroll" }, el("table", { class: name },
    el("thead", {}, el("tr", {}, headings.map((text, i) => el("th", { class: numeric(i) }, text.replace("#", ""))))),
    el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map((cell, i) => el("td", { class: numeric(i) }, cell)))))));
}

// With one root, the header names it and the tables need not.
function shorten(uri, roots) {
  return roots.length === 1 && uri.startsWith(roots[0] + "/") ? uri.slice(roots[0].length + 1) : uri;
}

export function showDaemon(status) {
  show("daemon", el("span", { class: "dim roots", title: `version ${status.version}` }, status.roots.join(", ")),
    status.paused ? button("Resume all", "resume") : button("Pause all", "pause"));
}

function next(t) {
  if (t.running) return [`${words(t.running.action)}, for ${span(Date.now() - new Date(t.running.time))} now`, dim(t.running.reason)];
  if (!t.next) return dim(t.looked ? "nothing to do" : "a first look");
  const time = t.paused ? "after resume" : new Date(t.next.time) > Date.now() ? when(t.next.time) : "now";
  return [words(t.next.action), " ", time, dim(t.next.reason)];
}

export function showList(status, view) {
  const all = states.reduce((sum, state) => sum + status.counts[state], 0);
  show("states", ["", ...states].map((state) => {
    const n = state ? status.counts[state] : all;
    const current = state === (view.state ?? "") && "true";
    return el("a", { href: link({ state, search: view.search }), class: `chip ${n ? state : "none"}`, "aria-current": current, "data-key": state || "all" },
      el("b", {}, count(n)), " ", state || (n === 1 ? "table" : "tables"));
  }));
  show("tables", status.tables.length === 0
    ? el("p", { class: "card empty" }, all ? "No table matches." : `No tables under ${status.roots.join(", ")} yet.`)
    : table("tables", ["State", "Table", "Unindexed#", "Fragments#", "Size#", "Last run", "Next"], status.tables.map((t) => [
      badge(t.state),
      [el("a", { href: link({ table: t.uri }), title: t.uri, "data-key": t.uri }, shorten(t.uri, status.roots)),
        t.problems && el("div", { class: "problem" }, t.problems[0])],
      count(t.unindexed_rows), count(t.fragments), size(t.bytes),
      t.last ? [words(t.last.action), t.last.outcome !== "ok" && [" ", badge(t.last.outcome)], dim(when(t.last.time))] : dim("none"),
      next(t),
    ])));
  const offset = view.offset, end = offset + status.tables.length;
  const turn = (label, to, possible) => el("a", { class: "chip", "data-key": label, href: possible && link({ ...view, offset: to }) }, label);
  show("pager", (offset > 0 || status.total > end) && [
    dim(end > offset && `${count(offset + 1)} to ${count(end)} of ${count(status.total)}, worst first`),
    el("nav", { "aria-label": "Pages" }, turn("Previous", Math.max(0, offset - pageSize), offset > 0), turn("Next", end, end < status.total)),
  ]);
}

export function showDetail(t, runs, status, view) {
  const figure = (name, value) => el("div", {}, el("dt", {}, name), el("dd", {}, value));
  show("summary",
    el("div", { class: "bar" },
      el("h1", {}, el("a", { href: "#" }, "Tables"), " / ", el("span", { title: t.uri }, shorten(t.uri, status.roots)), " ", badge(t.state)),
      el("div", { class: "buttons" },
        t.running && button("Cancel", "cancel", t.uri),
        !t.paused && button("Run what is due", "run", t.uri),
        !status.paused && (t.paused ? button("Resume", "resume", t.uri) : button("Pause", "pause", t.uri)))),
    t.problems?.map((text) => el("p", { class: "notice bad" }, text)),
    t.warnings?.map((text) => el("p", { class: "notice" }, text)),
    t.running && el("p", { class: "notice info" }, next(t)),
    t.declined && Date.now() - new Date(t.declined.time) < 60e3 &&
      el("p", { class: "notice info" }, `${words(t.declined.action || "upkeep")} did not run: ${t.declined.reason}`),
    el("dl", { class: "card" },
      figure("Rows", count(t.rows)), figure("Deleted rows", count(t.deleted_rows)), figure("Version", count(t.version)),
      figure("Versions kept", count(t.versions)), figure("Index segments", count(t.segments)),
      figure("Deferred compactions", count(t.reuse_versions)), figure("Last look", t.looked ? when(t.looked) : "not yet")),
    t.clients && el("dl", { class: "card" },
      figure("Used with Lance", t.clients.writers.join(" and ")), figure("Engine", t.clients.engine || "none fits"),
      figure("Maintained by", t.clients.maintainer)),
    t.clients?.risks?.map((text) => el("p", {}, dim(`Risk: ${text}`))));
  showCharts(t, runs, view);
  show("decisions", t.decisions.length > 0 && [el("h2", {}, "Decisions"),
    table("decisions", ["Action", "When", "Why", "Rule", ""], t.decisions.map((d) => [
      words(d.action),
      d.alert ? badge("withheld") : d.time ? when(d.time) : d.wanted ? "due" : dim("not due"),
      d.reason, dim(d.rule), d.enabled && !t.paused && button("Run now", "run", t.uri, d.action),
    ]))]);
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
  ].sort((a, b) => a.time - b.time);
  const range = Object.hasOwn(ranges, view.range) ? view.range : "24 h";
  const to = Math.max(Date.now(), points.at(-1)?.time ?? 0);
  const from = Math.min(to - 10e3, Math.max(to - ranges[range], points[0]?.time ?? to));
  const short = new Intl.NumberFormat("en", { notation: "compact" }).format;
  const draw = (title, actions, format, base, ...series) =>
    chart({ title, series, format, base, points, from, to, runs: runs.filter((run) => actions.test(run.action)) });
  show("charts",
    el("div", { class: "bar" }, el("h2", {}, "Over time ", el("span", { class: "dim" }, "▼ marks a run")),
      el("nav", { "aria-label": "Time range" }, Object.keys(ranges).map((name) =>
        el("a", { class: "chip", href: link({ table: t.uri, range: name }), "aria-current": name === range && "true", "data-key": name }, name)))),
    el("div", { class: "charts" },
      draw("Backlog", /index|indices|remap/, short, 10, { key: "unindexed_rows", name: "unindexed rows" }),
      draw("Fragments", /compact/, short, 10, { key: "fragments", name: "now" }),
      draw("Disk", /prune|sweep/, size, 1024, { key: "bytes", name: "live" }, { key: "disk_bytes", name: "all files" })));
}

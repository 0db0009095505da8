import { count, el, show, size, when, words } from "./dom.js";
import { badge, button, dim, known, link, next, table, totals } from "./parts.js";

export const pageSize = 50;
const states = ["held", "unhealthy", "paused", "working", "waiting", "ok"];
const sorts = {
  State: "", Table: "name", Unindexed: "unindexed_rows", Fragments: "fragments",
  Live: "bytes", "On disk": "disk_bytes", Reclaimable: "reclaimable_bytes",
};

export function showDaemon(status) {
  show("daemon", el("span", { class: "dim roots", title: `version ${status.version}` }, status.roots.join(", ")),
    status.paused ? button("Resume all", "resume") : button("Pause all", "pause"));
}

// A second click turns the order round.
function sortLink(label, view) {
  if (!Object.hasOwn(sorts, label)) return label;
  const key = sorts[label], current = view.sort ?? "";
  const chosen = current.replace("-", "") === key;
  const rising = (key === "name") !== current.startsWith("-");
  const href = link({ ...view, offset: 0, sort: key && current === key ? `-${key}` : key });
  return el("a", { href, "data-key": `sort-${key}`, "aria-current": chosen && "true" }, label, chosen && (rising ? " ▲" : " ▼"));
}

function row(t) {
  const problem = (t.problems ?? t.failures)?.[0];
  const measured = (bytes) => (t.totals.measured ? size(bytes) : dim("–"));
  return [
    badge(t.state),
    [el("a", { href: link({ table: t.uri }), title: t.uri, "data-key": t.uri }, t.name),
      problem && el("div", { class: "problem", title: problem }, problem.replace(/^held: /, "").replaceAll(t.uri, t.name))],
    known(t, count(t.unindexed_rows)), known(t, count(t.fragments)), known(t, size(t.bytes)),
    measured(t.totals.disk_bytes), measured(t.totals.reclaimable_bytes),
    t.last ? [words(t.last.action), t.last.outcome !== "ok" && [" ", badge(t.last.outcome)], dim(when(t.last.time))] : dim("none"),
    next(t),
  ];
}

export function showList(status, view) {
  const all = states.reduce((sum, state) => sum + status.counts[state], 0);
  show("fleet", totals(status.totals));
  show("states", ["", ...states].map((state) => {
    const n = state ? status.counts[state] : all;
    const current = state === (view.state ?? "") && "true";
    return el("a", { href: link({ state, search: view.search, sort: view.sort }), class: `chip ${n ? state : "none"}`, "aria-current": current, "data-key": state || "all" },
      el("b", {}, count(n)), " ", state || (n === 1 ? "table" : "tables"));
  }));
  show("tables", status.tables.length === 0
    ? el("p", { class: "card empty" }, all ? "No table matches." : `No tables under ${status.roots.join(", ")} yet.`)
    : table("tables", ["State", "Table", "Unindexed#", "Fragments#", "Live#", "On disk#", "Reclaimable#", "Last run", "Next"],
      status.tables.map(row), (label) => sortLink(label, view)));
  const offset = view.offset, end = offset + status.tables.length;
  const turn = (label, to, possible) => el("a", { class: "chip", "data-key": label, href: possible && link({ ...view, offset: to }) }, label);
  show("pager", (offset > 0 || status.total > end) && [
    dim(end > offset && `${count(offset + 1)} to ${count(end)} of ${count(status.total)}${view.sort ? "" : ", worst first"}`),
    el("nav", { "aria-label": "Pages" }, turn("Previous", Math.max(0, offset - pageSize), offset > 0), turn("Next", end, end < status.total)),
  ]);
}

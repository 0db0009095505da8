import { showAdvice, showDetail } from "./detail.js";
import { el, show } from "./dom.js";
import { pageSize, showDaemon, showList } from "./list.js";
import { link } from "./parts.js";

const refreshEvery = 3000;
const settleTime = 1000;
const byId = (id) => document.getElementById(id);

// Only the answer to the latest refresh is shown.
let round = 0;
let timer;
// The refusal of the last order stays up until the next one, or another view.
let refusal;
// The table whose advice was asked for. That reads its history, so it is asked once.
let advised;
let settled = 0;

async function call(route, query = {}, order) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/v1/${route}?${new URLSearchParams(query)}`, {
    method: order ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: order && JSON.stringify(order),
    signal: AbortSignal.timeout(20000),
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

function currentView() {
  const view = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { ...view, offset: Math.max(0, parseInt(view.offset, 10) || 0) };
}

function reveal(section) {
  for (const id of ["login", "list", "detail"]) byId(id).hidden = id !== section;
}

function notify(problems, paused) {
  show("notices",
    paused && el("p", { class: "notice" }, "All upkeep is paused."),
    [...problems, refusal].map((text) => text && el("p", { class: "notice bad" }, text)));
}

async function refresh() {
  const mine = ++round, view = currentView(), uri = view.table;
  clearTimeout(timer);
  try {
    const [status, detail, history] = await Promise.all(uri
      ? [call("tables", { limit: 0 }), call("table", { uri }), call("history", { uri, limit: 500 })]
      : [call("tables", { state: view.state ?? "", search: view.search ?? "", sort: view.sort ?? "", offset: view.offset, limit: pageSize })]);
    if (mine !== round) return;
    showDaemon(status);
    if (uri) showDetail(detail, history.runs, status, view);
    else showList(status, view);
    const readable = detail?.version ? uri : undefined;
    if (readable !== advised) advise(readable);
    reveal(uri ? "detail" : "list");
    notify(status.problems ?? [], status.paused);
    const bad = status.counts.held + status.counts.unhealthy;
    document.title = bad ? `(${bad}) lancekeeper` : "lancekeeper";
  } catch (error) {
    if (mine !== round) return;
    if (error.status === 401) {
      notify([sessionStorage.getItem("token") && "That is not the daemon's token."]);
      sessionStorage.removeItem("token");
      show("daemon");
      reveal("login");
      byId("token").focus();
      return;
    }
    if (error.status) reveal();
    notify([error.status ? error.message : `The daemon does not answer (${error.message}). What is shown may be out of date.`]);
  }
  if (!document.hidden) timer = setTimeout(refresh, refreshEvery);
}

async function advise(uri) {
  advised = uri;
  showAdvice([]);
  if (!uri) return;
  try {
    const { advice } = await call("advice", { uri });
    if (uri === advised) showAdvice(advice);
  } catch (error) {
    if (uri === advised) show("advice", el("p", { class: "dim" }, `There is no advice: ${error.message}`));
  }
}

function navigate() {
  refusal = undefined;
  byId("search").value = currentView().search ?? "";
  refresh();
}

document.addEventListener("click", async (event) => {
  const { route, uri, action } = event.target.closest("button")?.dataset ?? {};
  if (!route) return;
  // A second click would meet the opposite button.
  if (/pause|resume/.test(route)) {
    if (Date.now() < settled) return;
    settled = Date.now() + settleTime;
  }
  refusal = await call(route, {}, { uri, action }).then(() => undefined, (error) => error.message);
  if (refusal) scrollTo(0, 0);
  refresh();
});

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  refresh();
});

byId("search").addEventListener("input", (event) => {
  history.replaceState(null, "", link({ ...currentView(), offset: 0, search: event.target.value }));
  clearTimeout(timer);
  timer = setTimeout(refresh, 150);
});

addEventListener("hashchange", () => {
  scrollTo(0, 0);
  navigate();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
navigate();

// What the list and a table's own view share.
import { count, el, size, span, when, words } from "./dom.js";

export function link(view) {
  return "#" + new URLSearchParams(Object.entries(view).filter(([, value]) => value));
}

export const badge = (state) => el("span", { class: `badge ${state}` }, state);
export const dim = (...children) => el("div", { class: "dim" }, children);
export const figure = (name, value, note) => el("div", {}, el("dt", {}, name), el("dd", {}, value, note && dim(note)));

export const button = (label, route, uri, action) =>
  el("button", { "data-route": route, "data-uri": uri, "data-action": action, "data-key": action ?? route.replace("resume", "pause") }, label);

// A table that could not be read has no version.
export const known = (t, text) => (t.version ? text : el("span", { class: "dim" }, "unknown"));

// A heading that ends in # stands over numbers. On a phone each cell shows its own.
export function table(name, headings, rows, heading = (text) => text) {
  const numeric = (i) => headings[i].endsWith("#") && "number";
  const label = (i) => headings[i].replace("#", "");
  return el("div", { class: "card scroll" }, el("table", { class: name },
    el("thead", {}, el("tr", {}, headings.map((_, i) => el("th", { class: numeric(i) }, heading(label(i)))))),
    el("tbody", {}, rows.map((cells) =>
      el("tr", {}, cells.map((cell, i) => el("td", { class: numeric(i), "data-label": label(i) }, cell)))))));
}

export function next(t) {
  if (t.running) return [`${words(t.running.action)}, for ${span(Date.now() - new Date(t.running.time))} now`, dim(t.running.reason)];
  if (t.queued) return [words(t.queued[0] || "upkeep"), " ", badge("queued")];
  if (!t.next) return dim(t.problems ? "waits for a person" : t.looked ? "nothing to do" : "a first look");
  const time = t.paused ? "after resume" : new Date(t.next.time) > Date.now() ? when(t.next.time) : "now";
  return [words(t.next.action), " ", time, dim(t.next.reason)];
}

export function totals(t) {
  const ifMeasured = (bytes) => (t.measured ? size(bytes) : "unknown");
  return el("dl", { class: "card totals" },
    figure("On disk", ifMeasured(t.disk_bytes), t.measured && ["measured ", when(t.measured)]),
    figure("Reclaimable", ifMeasured(t.reclaimable_bytes)),
    figure("Freed by upkeep", size(t.freed_bytes)), figure("Written by upkeep", size(t.written_bytes)),
    figure("CPU", span(1000 * t.cpu_seconds)), figure("Steps", count(t.steps)));
}

import { el, svg, words } from "./dom.js";

const [width, height, left, right, top, bottom] = [360, 160, 52, 352, 18, 138];

// The least round number that is no smaller than most, and has a whole half.
function ceiling(most, base) {
  const unit = base ** Math.floor(Math.log(Math.max(most, 1)) / Math.log(base));
  const power = unit * 10 ** Math.floor(Math.log10(Math.max(most / unit, 1)));
  return [1, 2, 4, 6, 8, 10].map((n) => n * power).find((n) => n >= Math.max(most, 2));
}

// A figure is known only at a look, so a line holds its value until the next.
function steps(points, key, from) {
  const known = points.filter((p) => p[key] !== undefined).map((p) => [p.time, p[key]]);
  const first = Math.max(0, known.findLastIndex(([time]) => time <= from));
  return known.slice(first).map(([time, value]) => [Math.max(time, from), value]);
}

export function chart({ title, series, format, base, points, runs, from, to }) {
  const lines = series.map((s, i) => ({ ...s, i, values: steps(points, s.key, from) })).filter((line) => line.values.length);
  const most = ceiling(Math.max(0, ...lines.flatMap((line) => line.values.map(([, value]) => value))), base);
  const x = (time) => (left + ((right - left) * (time - from)) / (to - from)).toFixed(1);
  const y = (value) => (bottom - ((bottom - top) * value) / most).toFixed(1);
  const day = to - from > 86400e3 ? { month: "short", day: "numeric" } : {};
  const clock = { ...day, hour: "2-digit", minute: "2-digit", second: to - from < 600e3 ? "2-digit" : undefined, hourCycle: "h23" };
  return el("figure", { class: "card" },
    el("figcaption", {}, el("b", {}, title),
      lines.map((line) => el("span", { class: `series${line.i}` }, line.name, " ", format(line.values.at(-1)[1]),
        line.note && el("small", {}, line.note)))),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title} over time` },
      [0, most / 2, most].map((value) => [
        svg("path", { class: "grid", d: `M${left} ${y(value)}H${right}` }),
        svg("text", { x: left - 6, y: y(value), dy: 3, "text-anchor": "end" }, format(value)),
      ]),
      [[from, "start"], [to, "end"]].map(([time, anchor]) =>
        svg("text", { x: x(time), y: height - 6, "text-anchor": anchor }, new Date(time).toLocaleString([], clock))),
      lines.map(({ i, values }) => {
        const d = values.map(([time, value], n) => (n ? `H${x(time)}V${y(value)}` : `M${x(time)} ${y(value)}`)).join("") + `H${right}`;
        return svg("g", { class: `series${i}` },
          svg("path", { class: "area", d: `${d}V${bottom}H${x(values[0][0])}Z` }), svg("path", { class: "line", d }));
      }),
      runs.filter((run) => new Date(run.end) >= from).map((run) =>
        svg("path", { class: `mark ${run.outcome}`, d: `M${x(new Date(run.end))} 12l-4-8h8z` },
          svg("title", {}, `${words(run.action)}: ${run.outcome}, ${new Date(run.end).toLocaleString()}\n${run.error ?? run.reason}`)))));
}

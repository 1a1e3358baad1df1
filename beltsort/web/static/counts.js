// The bins, the reasons, the figures under the picture and the chart.

import { byId, fillBar, make, number, showList } from "./dom.js";
import { get, repeat } from "./line.js";
import { REASONS } from "./words.js";

const TIGHT_MARGIN_MS = 20;

const total = (counts) => counts.reduce((sum, count) => sum + count.parts, 0);

function barRow({ name, note, parts, share, tone }) {
  const title = make("span", {}, name, " ", make("span", { class: "note" }, note));
  const bar = fillBar(make("div", { class: "bar" }, make("i")), share);
  return make("li", { class: tone }, make("div", { class: "row" }, title, make("b", {}, number(parts))), bar);
}

export async function showCounts(status) {
  const since = byId("period").value;
  const { counts } = since ? await get(`page/report?since=${since}`) : status;
  const all = Math.max(total(counts), 1);

  const gates = new Set([...status.gates.map((gate) => gate.name), ...counts.map((count) => count.gate)]);
  gates.delete(null);
  const bins = [...gates, null].map((gate) => {
    const fallen = counts.filter((count) => count.gate === gate);
    const listed = status.gates.find((other) => other.name === gate)?.takes;
    const takes = listed ?? [...new Set(fallen.map((count) => (count.reason ? "reject" : count.label)))].sort();
    const [name, parts] = [gate ?? "End of belt", total(fallen)];
    const tone = takes.includes("reject") ? "bad" : "good";
    return { name, note: takes.join(", "), parts, share: parts / all, tone };
  });
  showList(byId("bins"), bins, barRow);

  const rejects = total(counts.filter((count) => count.reason));
  const reasons = Object.entries(REASONS).map(([reason, [name]]) => {
    const parts = total(counts.filter((count) => count.reason === reason));
    return { name, note: "", parts, share: parts / rejects, tone: "bad" };
  });
  showList(byId("reasons"), reasons.filter((row) => row.parts).sort((a, b) => b.parts - a.parts), barRow);
  byId("reject-share").textContent = `${number((100 * rejects) / all, 1)}% of ${number(total(counts))}`;
}

function showFigure(id, value, unit, tone = "") {
  byId(id).className = tone;
  byId(id).replaceChildren(...(value === null ? ["–"] : [number(value), make("small", {}, ` ${unit}`)]));
}

export function showFigures(status) {
  const dropped = status.frames_dropped ? `, ${number(status.frames_dropped)} dropped` : "";
  showFigure("speed", status.speed_mm_s, "mm/s");
  showFigure("margin", status.margin_ms, "ms", (status.margin_ms ?? Infinity) < TIGHT_MARGIN_MS ? "warn" : "");
  showFigure("camera", status.fps, `fps${dropped}`);
}

/** The next round number. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((factor) => factor * power >= value);
}

async function showHistory() {
  const { step_s, steps, per_minute } = await get("page/history");
  const perMinute = (parts) => (parts * 60) / step_s;
  const top = roundUp(Math.max(10, ...steps.map(([parts]) => 1.1 * perMinute(parts))));
  const bars = steps.flatMap(([parts, rejects], place) =>
    [[parts, "good"], [rejects, "bad"]].map(([count, tone]) => {
      const height = perMinute(count) / top;
      return make("rect", { class: tone, x: place + 0.1, y: 1 - height, width: 0.8, height });
    }),
  );
  byId("chart-bars").replaceChildren(...bars);
  byId("chart-top").textContent = number(top);
  byId("chart-start").textContent = `${(step_s * steps.length) / 60} min ago`;
  showFigure("rate", per_minute, "");
}

repeat(2000, showHistory, "watch");

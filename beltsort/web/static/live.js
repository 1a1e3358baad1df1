// The live picture, what is drawn on it, and dragging the ROI.

import { action, byId, make, toast } from "./dom.js";
import { get, post, repeat } from "./line.js";
import { REASONS } from "./words.js";

const STALE_AFTER_MS = 2500;
const GRIP_PX = 24;
const SMALLEST_ROI_PX = 32;
const ARROWS = { left: "←", right: "→", up: "↑", down: "↓" };

const picture = byId("picture");
let latest = null;
let changedMs = 0;
/** The ROI being dragged: left, top, right, bottom. */
let draft = null;

/** Frame pixels in one pixel of the screen. */
const zoom = () => 1 / picture.getScreenCTM().a;
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const edgesOf = ([x, y, width, height]) => [x, y, x + width, y + height];
const boxOf = ([left, top, right, bottom]) => [left, top, right - left, bottom - top];

function tag(text, x, y, tone) {
  const size = 15 * zoom();
  return make("text", { class: `tag ${tone}`, x, y: clamp(y, size, latest.size[1] - size / 3), "font-size": size }, text);
}

function drawRoi([x, y, width, height], kind) {
  const outside = `M0 0H${latest.size[0]}V${latest.size[1]}H0zM${x} ${y}h${width}v${height}h${-width}z`;
  const border = make("rect", { class: "outline warn", x, y, width, height });
  return make("g", { class: kind }, make("path", { class: "shade", d: outside }), border);
}

function drawDatum({ datum, direction }) {
  if (!datum) return [];
  const [[x1, y1], [x2, y2]] = datum;
  const upright = direction === "left" || direction === "right";
  const [x, y] = upright ? [x1, Math.max(y1, y2) - 8 * zoom()] : [Math.min(x1, x2) + 40 * zoom(), y1 - 6 * zoom()];
  return [make("line", { class: "outline datum info", x1, y1, x2, y2 }), tag(`datum ${ARROWS[direction]}`, x, y, "info")];
}

function drawPart({ points, label, reason }) {
  const tone = reason ? "bad" : label ? "good" : "plain";
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const text = [label, reason && REASONS[reason][0].toLowerCase()].filter(Boolean).join(": ");
  const middle = (Math.min(...xs) + Math.max(...xs)) / 2;
  const shapes = ["halo", tone].map((kind) => make("polygon", { class: `outline ${kind}`, points: points.join(" ") }));
  return [...shapes, tag(text, middle, Math.min(...ys) - 6 * zoom(), tone)];
}

async function showFrame() {
  byId("no-picture").hidden = performance.now() - changedMs < STALE_AFTER_MS;
  const frame = await get(`page/frame?after=${latest?.t ?? ""}`);
  if (!frame.picture) return;
  // Decoded first, so that the outlines never run ahead of the picture.
  await Object.assign(new Image(), { src: frame.picture }).decode();
  [latest, changedMs] = [frame, performance.now()];
  const [width, height] = frame.size;
  picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
  byId("frame").setAttribute("href", frame.picture);
  for (const layer of [byId("frame"), byId("overlay")]) {
    layer.setAttribute("width", width);
    layer.setAttribute("height", height);
  }
  byId("overlay").replaceChildren(drawRoi(frame.roi, "roi"), ...drawDatum(frame), ...frame.outlines.flatMap(drawPart));
  if (!draft) showDraft();
}

function showDraft() {
  byId("live").classList.toggle("editing", Boolean(draft));
  byId("roi-edit").hidden = Boolean(draft);
  byId("roi-cancel").hidden = byId("roi-save").hidden = !draft;
  const [x, y, width, height] = draft ? boxOf(draft) : (latest?.roi ?? []);
  const advice = draft ? " Drag an edge, or draw a new box. Saving rejects the parts now on the belt." : "";
  byId("roi-text").textContent = latest ? `ROI: ${width} × ${height} px at ${x}, ${y}.${advice}` : "";
  if (!draft) return byId("roi-draft").replaceChildren();
  const handles = [0, 0.5, 1].flatMap((across) =>
    (across === 0.5 ? [0, 1] : [0, 0.5, 1]).map((down) =>
      make("circle", { class: "handle", cx: x + across * width, cy: y + down * height, r: 10 * zoom() }),
    ),
  );
  byId("roi-draft").replaceChildren(drawRoi([x, y, width, height], "draft"), ...handles);
}

function pointOf(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
  return [x, y].map((value, axis) => clamp(Math.round(value), 0, latest.size[axis]));
}

picture.onpointerdown = (event) => {
  if (!draft) return;
  const start = pointOf(event);
  const grip = GRIP_PX * zoom();
  const beside = start.every((value, axis) => value > draft[axis] - grip && value < draft[axis + 2] + grip);
  const isGripped = (edge) => beside && Math.abs(start[edge % 2] - draft[edge]) < grip;
  const gripped = [[0, 2], [1, 3]].flatMap((pair) => pair.filter(isGripped).slice(0, 1));
  const [edges, moving] = gripped.length ? [[...draft], gripped] : [[...start, ...start], [2, 3]];
  picture.setPointerCapture(event.pointerId);
  picture.onpointermove = (moved) => {
    for (const edge of moving) edges[edge] = pointOf(moved)[edge % 2];
    const box = [Math.min, Math.max].flatMap((pick) => [0, 1].map((axis) => pick(edges[axis], edges[axis + 2])));
    if (draft && boxOf(box).slice(2).every((side) => side >= SMALLEST_ROI_PX)) draft = box;
    showDraft();
  };
};
picture.onlostpointercapture = () => (picture.onpointermove = null);

function edit(edges) {
  draft = edges;
  showDraft();
}

byId("roi-edit").onclick = () => edit(latest && edgesOf(latest.roi));
byId("roi-cancel").onclick = () => edit(null);
byId("roi-save").onclick = action(async () => {
  await post("page/roi", { roi: boxOf(draft) });
  edit(null);
  toast("The ROI is saved. The line learns the belt again.");
});

repeat(50, showFrame);

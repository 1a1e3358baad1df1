// The meters, the recipe, teaching from the belt, and training.

import { action, byId, counted, fillBar, make, number, showList, toast } from "./dom.js";
import { get, post, repeat } from "./line.js";

const SHARPEST_FADES = 0.995;

let status = null;
let sharpest = 0;
let sheetOf = null;

export function showRecipes(latest) {
  const select = byId("recipe");
  showList(select, latest.recipes, (name) => make("option", { value: name }, name));
  if (status?.recipe !== latest.recipe || !select.value) select.value = latest.recipe;
  status = latest;
  byId("recipe-change").disabled = select.value === status.recipe;
}

byId("recipe").onchange = () => showRecipes(status);
byId("recipe-change").onclick = action(async () => {
  const name = byId("recipe").value;
  await post("api/recipe", { name });
  toast(`The line now runs ${name}.`);
});

function showMeter(id, share, verdict, tone, advice) {
  const meter = byId(id);
  meter.className = `meter ${tone}`;
  meter.querySelector("b").textContent = verdict;
  fillBar(meter.querySelector(".bar"), share);
  meter.querySelector("p").textContent = advice;
}

async function showMeters() {
  const { brightness, findings, sharpness } = await get("page/meters");
  if (!findings) return;
  const failed = findings.find((finding) => finding.verdict === "fail");
  const { reading, advice } = failed ?? { ...findings[0], advice: "The light is even, with no glare." };
  const words = `${reading[0].toUpperCase()}${reading.slice(1)}. ${advice}`;
  showMeter("lighting", brightness, failed ? "Poor" : "Good", failed ? "warn" : "good", words);
  sharpest = Math.max(sharpest * SHARPEST_FADES, sharpness);
  const share = sharpness / (sharpest || 1);
  const how = "Stop the belt with a part in view, and turn the lens until the bar is longest.";
  showMeter("focus", share, `${number(100 * share)}% of the best`, "info", how);
}

function kindRow({ label, parts, note, tone }) {
  const remark = make("span", { class: `note ${tone}` }, `${counted(parts, "part")}, ${note}`);
  return make("li", { class: "row" }, make("b", {}, label), remark);
}

function showKinds(kinds) {
  const rows = kinds.map(({ label, parts, bin }) => {
    if (!status.labels.includes(label)) return { label, parts, note: "not trained yet", tone: "warn" };
    if (!status.gates.length) return { label, parts, note: "counted", tone: "" };
    return { label, parts, note: bin ? `to ${bin}` : "rejected: no gate takes it", tone: bin ? "" : "warn" };
  });
  showList(byId("kinds"), rows, kindRow);
  showList(byId("kind-names"), kinds, ({ label }) => make("option", { value: label }));
}

function lessonText({ teaching, label, parts, count, skipped, failure, undone }) {
  if (!label || undone) return "Feed parts of one kind only, apart from each other. Then train.";
  const aside = skipped ? ` Skipped ${number(skipped)}: touching, cut off or during a fault.` : "";
  if (teaching) return `Feed only ${label}: ${parts} of ${count}.${aside}`;
  return failure ?? `Taught ${counted(parts, "part")} of ${label}.${aside}`;
}

async function showLesson(lesson) {
  const finished = Boolean(lesson.names?.length) && !lesson.undone;
  byId("lesson-text").textContent = lessonText(lesson);
  byId("lesson-start").disabled = lesson.teaching;
  byId("lesson-stop").hidden = byId("lesson-bar").hidden = !lesson.teaching;
  fillBar(byId("lesson-bar"), lesson.parts / lesson.count);
  byId("lesson-undo").hidden = byId("lesson-sheet").hidden = !finished;
  byId("lesson-undo").onclick = action(() => post("page/forget", { label: lesson.label, names: lesson.names }));
  if (finished && sheetOf !== lesson.names[0]) {
    const { pictures } = await get("page/sheet");
    byId("lesson-sheet").replaceChildren(...pictures.map((src) => make("img", { src, alt: "" })));
    sheetOf = lesson.names[0];
  }
}

function showTraining({ running_s, report, error }, untrained) {
  const running = running_s !== null;
  const idle = untrained ? "The samples have changed since the last training." : "The model knows all samples.";
  const text = running ? `Training for ${number(running_s)} s. The line goes on meanwhile.` : (error ?? idle);
  byId("train-text").textContent = text;
  byId("train").disabled = running;
  byId("train").className = untrained ? "primary" : "";
  byId("train-report").hidden = !report;
  byId("train-report").textContent = report ?? "";
}

async function showSetup() {
  if (!status) return;
  const { kinds, lesson, training, untrained } = await get("page/setup");
  showKinds(kinds);
  showTraining(training, untrained);
  await showLesson(lesson);
}

byId("lesson-form").onsubmit = action(async () => {
  await showLesson(await post("api/teach", { label: byId("lesson-label").value, count: byId("lesson-count").valueAsNumber }));
});
byId("lesson-stop").onclick = action(() => post("api/teach", { stop: true }));
byId("train").onclick = action(async () => {
  await post("page/train");
  await showSetup();
});

repeat(500, showMeters, "setup");
repeat(700, showSetup, "setup");

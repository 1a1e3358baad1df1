// The state, the faults and the tabs; it starts the rest.

import { showCounts, showFigures } from "./counts.js";
import { action, byId, make, showList, toast } from "./dom.js";
import { get, post, repeat } from "./line.js";
import "./live.js";
import "./rejects.js";
import { showRecipes } from "./setup.js";

const STUCK_AFTER_S = 5;
const STATES = {
  starting: ["Starting", "info", "Waiting for the camera"],
  learning: ["Learning", "info", "Run the belt, so that the line can learn it"],
  sorting: ["Sorting", "good"],
  counting: ["Counting", "info", "No gates are configured"],
  fault: ["Fault", "bad", "No part passes as good"],
};

function showState(name, tone, detail) {
  if (byId("state").textContent !== name) byId("state").textContent = name;
  byId("banner").dataset.tone = tone;
  byId("state-detail").textContent = detail;
  document.title = `${name} · ${byId("line-name").textContent || "beltsort"}`;
}

function showOffline(detail) {
  showState("Offline", "idle", detail);
  showList(byId("faults"), [], faultRow);
  document.body.classList.add("stale");
}

const reset = action(async () => {
  const { faults } = await post("api/reset");
  if (faults.some((fault) => !fault.warning)) toast("The cause is still there. Mend it first.", "bad");
});

function faultRow(fault) {
  const words = make("p", {}, make("b", {}, fault.cause), fault.remedy);
  const row = make("div", { class: `fault row ${fault.warning ? "warning" : ""}` }, words);
  if (fault.latches || !fault.warning) row.append(make("button", { onclick: reset }, "Reset"));
  return row;
}

repeat(500, async () => {
  const status = await get("api/status").catch((error) => showOffline(error.message));
  if (!status) return;
  if (status.loop_age_s > STUCK_AFTER_S) return showOffline("The line is stuck, and fires no gate");
  byId("line-name").textContent ||= (await get("page/name")).name;
  const [name, tone, detail = `Recipe: ${status.recipe}`] = STATES[status.state];
  showState(name, tone === "good" && status.faults.length ? "warn" : tone, detail);
  document.body.classList.remove("stale");
  showList(byId("faults"), status.faults.sort((a, b) => a.warning - b.warning), faultRow);
  showFigures(status);
  showRecipes(status);
  await showCounts(status);
});

for (const button of byId("tabs").children) {
  button.onclick = () => {
    byId("roi-cancel").click();
    document.body.dataset.tab = button.dataset.tab;
    for (const other of byId("tabs").children) other.setAttribute("aria-pressed", other === button);
  };
}

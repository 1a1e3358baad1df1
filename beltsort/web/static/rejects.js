// The latest rejects, and teaching one of them.

import { action, byId, make, number, toast } from "./dom.js";
import { get, post, repeat } from "./line.js";
import { REASONS, UNTEACHABLE } from "./words.js";

const HOLD_MS = 2500;
const cards = new Map();
const strip = byId("rejects");
const dialog = byId("reject-dialog");
let heldUntilMs = 0;

// A picture that slides away as the finger comes down would teach the wrong part.
strip.onpointermove = strip.onpointerdown = strip.onscroll = () => (heldUntilMs = performance.now() + HOLD_MS);

function draw(svg, reject) {
  const [[x, y], [width, height]] = [reject.origin, reject.size];
  const marks = reject.defects.map((defect) =>
    make("rect", { class: "outline bad", x: defect.x, y: defect.y, width: defect.w, height: defect.h }),
  );
  svg.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
  svg.replaceChildren(make("image", { href: reject.picture, x, y, width, height }), ...marks);
  return svg;
}

const clock = (reject) => new Date(reject.time).toLocaleTimeString([], { hourCycle: "h23" });

function makeCard(reject) {
  return make(
    "button",
    { class: "reject", onclick: action((event) => open(reject, event.currentTarget)) },
    draw(make("svg"), reject),
    make("span", {}, REASONS[reject.reason][0]),
    make("span", { class: "note" }, reject.label ?? clock(reject)),
  );
}

async function open(reject, card) {
  const [name, meaning] = REASONS[reject.reason];
  const facts = [`Part ${reject.id} at ${clock(reject)}`];
  if (reject.length_mm) facts.push(`${number(reject.length_mm, 1)} × ${number(reject.width_mm, 1)} mm`);
  facts.push(...new Set(reject.defects.map((defect) => defect.kind)));
  byId("reject-title").textContent = reject.label ? `${name}: ${reject.label}` : name;
  byId("reject-text").textContent = `${meaning} ${facts.join(", ")}.`;
  draw(byId("reject-picture"), reject);

  const teach = async (label) => {
    dialog.close();
    const taught = await post("page/teach", { seq: reject.seq, label });
    const note = card.lastChild.textContent;
    card.classList.add("taught");
    card.lastChild.textContent = `✓ ${taught.label}`;
    toast(`Taught as ${taught.label}. It counts once you train, under Set-up.`, "good", async () => {
      await post("page/forget", taught);
      card.classList.remove("taught");
      card.lastChild.textContent = note;
      toast("Undone.");
    });
  };
  const { kinds } = await get("page/setup");
  const buttons = kinds.map(({ label }) => make("button", { onclick: action(() => teach(label)) }, label));
  byId("reject-kinds").replaceChildren(...buttons);
  byId("reject-form").onsubmit = action(() => teach(byId("reject-label").value));
  byId("reject-label").value = "";
  byId("reject-teaching").hidden = UNTEACHABLE.includes(reject.reason);
  dialog.showModal();
}

async function showRejects() {
  const { rejects } = await get("page/rejects");
  const keys = rejects.map((reject) => `${reject.seq} ${reject.time}`);
  const additions = rejects.map(async (reject, place) => {
    if (cards.has(keys[place])) return;
    cards.set(keys[place], makeCard({ ...reject, ...(await get(`page/picture?seq=${reject.seq}`)) }));
  });
  await Promise.all(additions);
  for (const key of cards.keys()) if (!keys.includes(key)) cards.delete(key);
  const wanted = keys.map((key) => cards.get(key));
  const held = dialog.open || performance.now() < heldUntilMs;
  if (!held && wanted[0] !== strip.firstChild) strip.replaceChildren(...wanted);
}

repeat(1000, showRejects, "watch");

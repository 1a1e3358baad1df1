// Makes elements. Whatever comes from the line goes in as text, never as markup.

const SVG_TAGS = new Set(["svg", "g", "image", "rect", "line", "path", "polygon", "circle", "text", "title"]);

export const byId = (id) => document.getElementById(id);

export function make(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const shown = new WeakMap();

/** Rebuilds only on a change, so that a button does not vanish under a finger. */
export function showList(parent, items, build) {
  const content = JSON.stringify(items);
  if (shown.get(parent) !== content) parent.replaceChildren(...items.map(build));
  shown.set(parent, content);
}

export function fillBar(bar, share) {
  bar.firstElementChild.style.width = `${100 * Math.min(share, 1)}%`;
  return bar;
}

export const number = (value, digits = 0) =>
  value.toLocaleString(undefined, { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

let toastTimer;

export function toast(text, tone = "good", undo = null) {
  const box = byId("toast");
  const [words, button] = box.children;
  words.textContent = text;
  box.className = `row ${tone}`;
  box.hidden = false;
  button.hidden = !undo;
  button.onclick = undo && action(undo);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), tone === "bad" ? 15000 : 8000);
}

/** A handler that ignores a second tap while it works, and shows what went wrong. */
export function action(work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await work(event);
    } catch (error) {
      toast(error.message, "bad");
    }
    busy = false;
  };
}

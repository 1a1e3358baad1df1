// Talks to the line.

import { byId } from "./dom.js";

const GET_PATIENCE_MS = 6000;

function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!/^[ -~]+$/.test(token ?? "")) return;
  localStorage.token = token;
  history.replaceState(null, "", location.pathname);
  byId("token-dialog").close();
}
takeTokenFromLink();
addEventListener("hashchange", takeTokenFromLink);

byId("token-form").onsubmit = (event) => {
  event.preventDefault();
  localStorage.token = byId("token").value.trim();
  location.reload();
};

function noAnswer() {
  throw new Error("The line does not answer.");
}

async function request(path, options) {
  const headers = localStorage.token ? { Authorization: `Bearer ${localStorage.token}` } : {};
  const response = await fetch(path, { ...options, headers }).catch(noAnswer);
  if (response.status === 401 && !byId("token-dialog").open) {
    byId("token-refused").hidden = !localStorage.token;
    byId("token-dialog").showModal();
  }
  const answer = await response.json().catch(noAnswer);
  if (!response.ok) throw new Error(`${answer.error} ${answer.remedy}`);
  return answer;
}

export const get = (path) => request(path, { signal: AbortSignal.timeout(GET_PATIENCE_MS) });

export const post = (path, body = {}) => request(path, { method: "POST", body: JSON.stringify(body) });

/** Repeats `work` while somebody can see the page and, if given, that tab. */
export async function repeat(everyMs, work, tab = null) {
  for (let dueMs = 0; ; await new Promise((wake) => setTimeout(wake, 25))) {
    const seen = !document.hidden && !byId("token-dialog").open;
    if (!seen || (tab && tab !== document.body.dataset.tab)) dueMs = 0;
    else if (performance.now() >= dueMs) {
      dueMs = performance.now() + everyMs;
      await work().catch((error) => {
        dueMs = performance.now() + 1000;
        console.warn(error);
      });
    }
  }
}

// Calls to /v1. The key is kept for this tab only.

import { byId } from "./dom.js";

const STORED = "copydesk-key";
const dialog = byId("key-dialog");
let asking;

export async function call(route, { body, signal, method = body ? "POST" : "GET" } = {}) {
  const key = sessionStorage.getItem(STORED);
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const request = { method, body: body && JSON.stringify(body), headers, signal };
  const response = await fetch(`v1/${route}`, request).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.status === 401 && (await askForKey(key ? "That key was refused." : ""))) {
    return call(route, { body, signal, method });
  }
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${response.status}. Try again shortly.`, { cause: response.status });
}

/** Whether a key was given. Calls that are refused together share one question. */
function askForKey(reason) {
  byId("change-key").hidden = false;
  asking ??= new Promise((resolve) => {
    byId("key-hint").textContent = `${reason} It is the server's COPYDESK_API_KEY, and is kept until this tab closes.`;
    dialog.returnValue = "";
    dialog.onclose = () => {
      asking = null;
      resolve(dialog.returnValue === "given");
    };
    dialog.showModal();
  });
  return asking;
}

byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem(STORED, event.target.elements.key.value.trim());
  event.target.reset();
  dialog.close("given");
};
byId("change-key").hidden = !sessionStorage.getItem(STORED);
byId("change-key").onclick = () => {
  sessionStorage.removeItem(STORED);
  location.reload();
};

// Calls to /v1. The key is kept for this tab only.

import { byId } from "./dom.js";
import { retryFailed } from "./problems.js";

const STORED = "copydesk-key";
const dialog = byId("key-dialog");
let asking;

export const call = async (route, options) => (await request(route, options)).json();

export async function request(route, { body, signal, method = body ? "POST" : "GET" } = {}) {
  const key = sessionStorage.getItem(STORED);
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(`v1/${route}`, { method, body: body && JSON.stringify(body), headers, signal }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    if (await askForKey(key ? "That key was refused." : "")) return request(route, { body, signal, method });
    throw new Error("This server needs its key. Press “API key” to give it.", { cause: 401 });
  }
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? "Something went wrong on the server. Try again shortly.", { cause: response.status });
}

/** Tells whether a key was given. Calls that are refused together share one question. */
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
byId("change-key").onclick = async () => {
  sessionStorage.removeItem(STORED);
  if (await askForKey("")) retryFailed();
};

// The review queue: one text at a time, worked through by keyboard.

import { call } from "./api.js";
import { marked, statusBadge } from "./claims.js";
import { badge, byId, element, table } from "./dom.js";
import { FormError, noticeBefore } from "./problems.js";

const editor = byId("review-edit");
const showProblem = noticeBefore("review-said", () => editor.hidden && run(() => go(place)));
const READING = [
  ["a", "Approve", () => decide("approved")],
  ["e", "Edit", () => edit(texts[place].text)],
  ["r", "Reject", () => decide("rejected")],
  ["j", "Next", () => go(place + 1)],
];
const ALWAYS = [
  ["k", "Back", () => go(place - 1)],
  ["u", "Undo", undo],
];
const EDITING = [
  ["Ctrl+Enter", "Save and approve", () => decide("approved", editor.value)],
  ["Escape", "Cancel", () => go(place)],
];
let texts = []; // Those that were decided stay, so that the editor can go back to them.
let place = 0;
let decided = []; // Each has a text's place, and the version that the decision made.
let working = false;

export function openReview() {
  run(() => {
    texts = [];
    decided = [];
    byId("review-said").textContent = "";
    return go(0);
  });
}

/** Runs one action at a time, so that a key pressed twice never decides a text that was not yet shown. */
async function run(action) {
  if (working) return;
  working = byId("review-state").disabled = true;
  try {
    await action();
    showProblem(null);
  } catch (error) {
    showProblem(editor.hidden ? error : new FormError(error.message)); // Loading again would lose what is typed.
  } finally {
    working = byId("review-state").disabled = false;
  }
}

async function go(wanted) {
  const query = { state: byId("review-state").value, after: texts.at(-1)?.number ?? 0, n: 1 };
  const { descriptions, totals } = await call(`descriptions?${new URLSearchParams(query)}`);
  if (wanted >= texts.length) texts.push(...descriptions);
  else if (wanted >= 0) texts[wanted] = await call(`descriptions/${texts[wanted].number}`);
  place = Math.max(0, Math.min(wanted, texts.length));
  byId("review-totals").textContent = `${totals.pending} waiting, ${totals.approved} approved, ${totals.rejected} rejected`;
  draw();
}

async function decide(state, text) {
  if (text?.trim() === "") throw new Error("Write a text, or press Escape and reject this one.");
  const { version, product } = await save(place, "PATCH", "", { version: texts[place].version, state, text });
  decided = [...decided.filter(({ at }) => at !== place), { at: place, version }];
  byId("review-said").textContent = `${state === "approved" ? "Approved" : "Rejected"}: ${product.title}`;
  await go(place + 1);
}

async function undo() {
  if (!decided.length) return;
  const { at, version } = decided.at(-1);
  const { product } = await save(at, "POST", "/undo", { version });
  decided.pop();
  byId("review-said").textContent = `Undone: ${product.title}`;
  await go(at);
}

/** Stores a change. If someone else was quicker, it shows theirs, and keeps any text that is being edited. */
async function save(at, method, route, body) {
  try {
    return (texts[at] = await call(`descriptions/${texts[at].number}${route}`, { method, body }));
  } catch (error) {
    if (error.cause === 409) {
      decided = decided.filter((each) => each.at !== at);
      const wasEditing = !editor.hidden;
      await go(at);
      if (wasEditing) edit(editor.value);
    }
    throw error;
  }
}

function edit(text) {
  editor.value = text;
  editor.hidden = false;
  editor.focus();
  drawKeys();
}

const actions = () => (editor.hidden ? [...(texts[place] ? READING : []), ...ALWAYS] : EDITING);

function drawKeys() {
  const button = ([key, label, action]) =>
    element("button", { className: "quiet", onclick: () => run(action) }, element("kbd", {}, key), label);
  byId("review-keys").replaceChildren(...actions().map(button));
}

function draw() {
  const stored = texts[place];
  editor.hidden = true;
  byId("review-empty").hidden = Boolean(stored);
  byId("review-card").hidden = !stored;
  drawKeys();
  if (!stored) return;
  byId("review-product").replaceChildren(...product(stored));
  byId("review-text").replaceChildren(...description(stored).filter(Boolean));
  byId("review-card").focus({ preventScroll: true });
}

function product({ item, audience, product, approved_for }) {
  const [now, then] = [product, approved_for ?? product].map(({ title, attributes }) => new Map([["Title", title], ...Object.entries(attributes)]));
  const value = (name) =>
    now.get(name) === then.get(name) ? now.get(name) : [element("del", {}, then.get(name)), " ", element("ins", {}, now.get(name))];
  const names = [...new Set([...now.keys(), ...then.keys()])];
  return [
    element("h2", { dir: "auto" }, product.title),
    element("p", { className: "meta" }, item, badge(`for ${audience || "anyone"}`)),
    table("Facts", ["Fact", "Value"], names.map((name) => [name, value(name)])),
  ];
}

function description({ text, edited, verdict, state, decided_by, model, product, approved_for }) {
  const { claims = [], unsupported = [], warnings = [] } = verdict ?? {};
  const sourced = [
    ...unsupported.map(({ text, source }) => [text, element("mark", {}, source ? `Contradicts ${source}` : "No source")]),
    ...new Map(claims.map(({ text, source }) => [`${text}\n${source}`, [text, source]])).values(), // Each is listed once.
  ];
  const hasChanged = approved_for && JSON.stringify(approved_for) !== JSON.stringify(product);
  const labels = [
    verdict && statusBadge(verdict.status),
    edited && badge("Edited"),
    verdict?.fallback && badge("Only the facts"),
    state !== "pending" && badge(`${state} by ${decided_by === "rule" ? "the rule" : "an editor"}`),
    `drafted by ${model}`,
  ];
  return [
    hasChanged && element("p", { className: "notice" }, "The facts have changed since this text was approved."),
    element("p", { className: "panel copy", dir: "auto" }, text ? marked(text, unsupported, claims) : "(No text)"),
    element("p", { className: "meta" }, labels),
    ...warnings.map((warning) => element("p", { className: "notice" }, warning)),
    sourced.length > 0 && table("Claims", ["Claim", "Source"], sourced),
  ];
}

byId("review-state").onchange = openReview;
addEventListener("keydown", (event) => {
  if (byId("review-page").hidden || event.repeat || event.isComposing || event.altKey || event.target.closest("dialog, select")) return;
  const pressed = `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${event.key}`;
  const [, , action] = actions().find(([key]) => key === pressed) ?? [];
  if (!action) return;
  event.preventDefault();
  run(action);
});

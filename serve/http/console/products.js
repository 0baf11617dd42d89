// Variants of one product's description, with the facts behind them and the claims that nothing supports.

import { call } from "./api.js";
import { marked, statusBadge } from "./claims.js";
import { badge, byId, element, latest, modelName } from "./dom.js";

const GUARDS = { "": {}, block: { guard: true }, flag: { guard: false }, strict: { strict: true } };
const fields = byId("product").elements;

export function openProducts(card) {
  offer(fields.aspect, card.aspects.map((aspect) => card.aspect_names[aspect] ?? aspect));
  offer(fields.audience, card.user_categories);
}

function offer(select, choices) {
  const chosen = select.value;
  const blank = new Option(choices.length ? "The likeliest" : "Not in this model", "");
  select.replaceChildren(blank, ...choices.map((choice) => new Option(choice, choice, false, choice === chosen)));
  select.disabled = choices.length === 0;
}

const write = latest(async (signal) => {
  const body = {
    title: fields.title.value.trim() || null,
    attributes: attributes(),
    aspect: fields.aspect.value || null,
    user_category: fields.audience.value || null,
    n: Number(fields.variants.value),
    ...GUARDS[fields.guard.value],
  };
  if (!body.title && !body.attributes) throw new Error("Give a title, attributes or both.");
  byId("brief").textContent = "Writing…";
  byId("descriptions").replaceChildren();
  try {
    show(await call("describe", { body, signal }));
  } catch (error) {
    if (!signal.aborted) byId("brief").textContent = "Nothing was written.";
    throw error;
  }
});

function attributes() {
  const lines = fields.attributes.value.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => {
    const parts = line.match(/^\s*(\S.*?)\s*[:：=]\s*(\S.*)$/);
    if (!parts) throw new Error(`Write the attribute “${line}” as a name, a colon and a value.`);
    return parts.slice(1);
  });
  return pairs.length ? Object.fromEntries(pairs) : null;
}

function show(answer) {
  const used = (field, label) =>
    answer[field] && `${label}: ${answer[field]}${answer.guessed.includes(field) ? " (picked by the model)" : ""}.`;
  const brief = [used("aspect", "Aspect"), used("user_category", "Audience")].filter(Boolean).join(" ");
  byId("brief").textContent = brief || "Written from the product alone.";
  byId("described-by").textContent = `by ${modelName(answer.model)}`;
  const general = answer.warnings.filter((warning) => !answer.descriptions[0]?.warnings.includes(warning));
  byId("descriptions").replaceChildren(
    ...general.map((warning) => element("p", { className: "notice" }, warning)),
    ...answer.descriptions.map(variant),
    knowledge(answer.facts),
  );
  byId("descriptions-heading").scrollIntoView({ block: "nearest" });
}

function variant({ text, status, unsupported, claims, warnings, fallback }, place) {
  const objections = unsupported.map(({ kind, text, source }) =>
    badge(kind === "contradiction" ? `“${text}” contradicts ${source}` : `Unsupported ${kind}: ${text}`, "bad"),
  );
  return element(
    "article",
    { className: "panel" },
    element("h3", {}, `Variant ${place + 1}`),
    element("p", { className: "copy", dir: "auto" }, marked(text, unsupported, claims)),
    element("p", { className: "meta" }, statusBadge(status), fallback && badge("Only the facts"), objections),
    warnings.map((warning) => element("p", { className: "notice" }, warning)),
  );
}

function knowledge(facts) {
  const entries = facts.flatMap(({ entity, text }) => [element("dt", {}, entity), element("dd", { dir: "auto" }, text)]);
  const none = element("p", { className: "hint" }, "No encyclopedia entry was used.");
  const heading = element("h3", {}, "Matched entities and their facts");
  return element("section", { className: "facts" }, heading, facts.length ? element("dl", {}, entries) : none);
}

byId("product").onsubmit = (event) => {
  event.preventDefault();
  write();
};

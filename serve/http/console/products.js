// Variants of one product's description, with the facts behind them and the claims that nothing supports.

import { call } from "./api.js";
import { marked, statusBadge } from "./claims.js";
import { badge, bringIntoView, byId, element, modelName } from "./dom.js";
import { filling, FormError } from "./problems.js";

const GUARDS = { "": {}, block: { guard: true }, flag: { guard: false }, strict: { strict: true } };
const fields = byId("product").elements;
let aspectNames = {};

export function openProducts(card) {
  aspectNames = card.aspect_names;
  offer(fields.aspect, card.aspects.map(aspectName));
  offer(fields.audience, card.user_categories);
  byId("examples").hidden = !card.examples?.length;
  byId("example-list").replaceChildren(...(card.examples ?? []).map(example));
}

function aspectName(aspect) {
  return aspectNames[aspect] ?? aspect;
}

function offer(select, choices) {
  const chosen = select.value;
  const blank = new Option(choices.length ? "The likeliest" : "Not in this model", "");
  select.replaceChildren(blank, ...choices.map((choice) => new Option(choice, choice, false, choice === chosen)));
  select.disabled = choices.length === 0;
}

function example({ title, attributes }) {
  const lines = Object.entries(attributes ?? {}).map(([name, value]) => `${name}: ${value}`);
  const onclick = () => {
    fields.title.value = title ?? "";
    fields.attributes.value = lines.join("\n");
    write();
  };
  return element("li", {}, element("button", { type: "button", onclick }, element("span", { dir: "auto" }, title ?? lines[0])));
}

const write = filling("descriptions", async (signal) => {
  byId("writing").textContent = "";
  const body = {
    title: fields.title.value.trim() || null,
    attributes: attributes(),
    aspect: fields.aspect.value || null,
    user_category: fields.audience.value || null,
    n: Number(fields.variants.value),
    ...GUARDS[fields.guard.value],
  };
  if (!body.title && !body.attributes) throw new FormError("Give a title, attributes or both.");
  byId("writing").textContent = "Writing…";
  try {
    show(body, await call("describe", { body, signal }));
  } catch (error) {
    throw error.cause === 422 ? new FormError(inPlainWords(error.message)) : error;
  } finally {
    if (!signal.aborted) byId("writing").textContent = "";
  }
});

/** Reads the attributes. The values of a name that is given twice are joined into a list. */
function attributes() {
  const values = new Map();
  for (const line of fields.attributes.value.split("\n").filter((each) => each.trim())) {
    const [, name, value] = line.trim().match(/^(\S.*?)\s*[:：=]\s*(\S.*)$/) ?? [];
    if (!name) throw new FormError(`Write the attribute “${line}” as a name, a colon and a value.`);
    values.set(name, values.has(name) ? `${values.get(name)}, ${value}` : value);
  }
  return values.size ? Object.fromEntries(values) : null;
}

/** Rewords the server's complaint about a field's length, which is all that this form can get wrong. */
function inPlainWords(detail) {
  const [, field, most, unit] = detail.match(/^(?:body\.)?(.*?): \w+ should have at most (\d+) (\w+)/s) ?? [];
  if (!field) return detail;
  if (unit === "items") return `Give at most ${most} attributes.`;
  const what = field === "title" ? "The title" : field.endsWith("[key]") ? "An attribute's name" : `The attribute “${field.replace("attributes.", "")}”`;
  return `${what} is too long. Shorten it to ${Number(most).toLocaleString()} characters.`;
}

function show(product, answer) {
  const used = (field, label, name = String) =>
    answer[field] && `${label}: ${name(answer[field])}${answer.guessed.includes(field) ? " (picked by the model)" : ""}.`;
  const facts = Object.entries(product.attributes ?? {}).map(([name, value]) => badge(`${name}: ${value}`));
  const general = answer.warnings.filter((warning) => !answer.descriptions[0]?.warnings.includes(warning));
  byId("described-by").textContent = `by ${modelName(answer.model)}`;
  byId("descriptions").replaceChildren(
    element(
      "div",
      { id: "described" },
      element("p", { className: "title", dir: "auto" }, product.title),
      element("p", { className: "meta" }, facts),
      element("p", { className: "hint" }, [used("aspect", "Aspect", aspectName), used("user_category", "Audience")].filter(Boolean).join(" ")),
    ),
    ...general.map((warning) => element("p", { className: "notice" }, warning)),
    ...answer.descriptions.map(variant),
    knowledge(answer.facts),
  );
  bringIntoView(byId("descriptions-heading"));
}

function copyButton(text) {
  const button = element("button", { className: "quiet" }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // A browser offers its clipboard only on localhost and over HTTPS.
      getSelection().selectAllChildren(button.closest("article").querySelector(".copy"));
      button.textContent = "Selected: press Ctrl+C";
    }
  };
  return button;
}

function variant({ text, status, unsupported, claims, warnings, fallback }, place) {
  const objections = unsupported.map(({ kind, text, source }) =>
    badge(kind === "contradiction" ? `“${text}” contradicts ${source}` : `Unsupported ${kind}: ${text}`, "bad"),
  );
  return element(
    "article",
    { className: "panel" },
    element("div", { className: "heading" }, element("h3", {}, `Variant ${place + 1}`), copyButton(text)),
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

// Shows what the verifier found in a text.

import { badge, element } from "./dom.js";

export const statusBadge = (status) => (status === "ok" ? badge("OK to publish", "good") : badge("Needs review", "bad"));

// Marks the unsupported claims, and gives each other claim its source as a tooltip.
export function marked(text, unsupported, supported) {
  const characters = [...text]; // A claim's span counts code points.
  const between = (start, end) => characters.slice(start, end).join("");
  const parts = [];
  let done = 0;
  for (const claim of [...unsupported, ...supported].sort((one, other) => one.start - other.start)) {
    const start = Math.max(claim.start, done);
    const tag = unsupported.includes(claim) ? "mark" : "span";
    parts.push(between(done, start), element(tag, { title: claim.source ?? "No source" }, between(start, claim.end)));
    done = Math.max(claim.end, done);
  }
  return [...parts, between(done)];
}

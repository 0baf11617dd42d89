// Each served model's versions in the registry, with their scores and training reports.

import { call, request } from "./api.js";
import { badge, byId, element, modelName, percent, table } from "./dom.js";
import { filling } from "./problems.js";

const share = (value) => value.toFixed(3);
const points = (value) => value.toFixed(1);
const TITLES = { nrms: "News recommender", kobe: "Product copywriter" };
const SCORES = {
  nrms: [
    ["hit_at_10", "Feed's hit rate", percent],
    ["auc", "AUC", share],
    ["mrr", "MRR", share],
    ["ndcg_at_10", "nDCG@10", share],
  ],
  kobe: [
    ["ok_rate", "OK", percent],
    ["fact_coverage", "Facts covered", percent],
    ["unsupported_claim_rate", "Unsupported", percent],
    ["bleu", "BLEU", points],
  ],
};
const LOWER_IS_BETTER = ["unsupported_claim_rate"];
const CONTROLS = ["without_history", "shuffled_outputs"]; // These need the model, so they are no alternative to it.
let cards = [];

export function openModels(served) {
  cards = served;
  draw(null);
  fetchVersions();
}

const fetchVersions = filling("versions", async (signal) => draw((await call("versions", { signal })).versions));

export const openReport = filling("report", async (signal) => {
  const frame = byId("report");
  frame.srcdoc = "";
  frame.srcdoc = await (await request(`versions/${location.hash.slice("#report/".length)}/report`, { signal })).text();
});

function draw(versions) {
  const sections = cards.map((card) =>
    element(
      "section",
      {},
      element("h2", {}, `${TITLES[card.kind]} `, element("small", {}, `serving ${modelName(card)}`)),
      card.problem && element("p", { className: "notice error" }, card.problem),
      card.version
        ? versions && versionTable(card, versions.filter(({ name, kind }) => name === card.name && kind === card.kind))
        : element("p", { className: "hint" }, "It was loaded from a folder, so it has no versions or scores."),
    ),
  );
  const caveat =
    "Under each score is that of the best baseline, which is what you could use without a model. " +
    "Each version is scored on its own validation data. A promotion compares two on the same data.";
  byId("versions").replaceChildren(...sections, element("p", { className: "hint" }, versions ? caveat : "No scores are loaded yet."));
}

function versionTable(card, versions) {
  const scores = SCORES[card.kind];
  const headings = ["Version", ...scores.map(([, label]) => label), "Registered", "Report"];
  const rows = versions.map(({ name, version, aliases, created, ...scored }) => {
    const tags = [...aliases.map((alias) => badge(alias)), version === card.version && badge("in service", "good")];
    return [
      [String(version), ...tags],
      ...scores.map(([metric, , format]) => besideBaseline(metric === "hit_at_10" ? scored.feed : scored, metric, format)),
      new Date(created).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
      element("a", { href: `#report/${name}/${version}`, ariaLabel: `Report of version ${version}` }, "Open"),
    ];
  });
  return table(`Versions of ${card.name}`, headings, rows);
}

function besideBaseline({ metrics, baselines }, metric, format) {
  if (!(metric in metrics)) return "–"; // A version from an earlier release lacks the newer scores.
  const sign = LOWER_IS_BETTER.includes(metric) ? -1 : 1;
  const [best] = Object.entries(baselines)
    .filter(([name, scores]) => metric in scores && !CONTROLS.includes(name))
    .sort(([, one], [, other]) => sign * (other[metric] - one[metric]));
  return [format(metrics[metric]), best && element("small", {}, `${best[0].replaceAll("_", " ")} ${format(best[1][metric])}`)];
}

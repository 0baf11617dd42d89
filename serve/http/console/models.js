// Each served model's versions in the registry, and their scores.

import { call } from "./api.js";
import { badge, byId, element, latest, modelName, percent, table } from "./dom.js";

const share = (value) => value.toFixed(3);
const points = (value) => value.toFixed(1);
const TITLES = { nrms: "News recommender", kobe: "Product copywriter" };
// The first is the one that a promotion is decided on.
const SCORES = {
  nrms: [["auc", "AUC", share], ["mrr", "MRR", share], ["ndcg_at_5", "nDCG@5", share], ["ndcg_at_10", "nDCG@10", share]],
  kobe: [
    ["ok_rate", "OK", percent],
    ["fact_coverage", "Facts covered", percent],
    ["unsupported_claim_rate", "Unsupported", percent],
    ["bleu", "BLEU", points],
  ],
};
let cards = [];

export function openModels(served) {
  cards = served;
  draw(null);
  fetchVersions();
}

const fetchVersions = latest(async (signal) => draw((await call("versions", { signal })).versions));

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
  const caveat = "Each version is scored on its own validation data. A promotion compares two on the same data.";
  byId("models-page").replaceChildren(...sections, element("p", { className: "hint" }, caveat));
}

function versionTable(card, versions) {
  const scores = SCORES[card.kind];
  const headings = ["Version", ...scores.map(([, label]) => label), "Best baseline", "Registered"];
  const rows = versions.map(({ version, aliases, created, metrics, baselines }) => {
    const tags = [...aliases.map((alias) => badge(alias)), version === card.version && badge("in service", "good")];
    const cells = [
      ...scores.map(([name, , format]) => (name in metrics ? format(metrics[name]) : "–")),
      bestBaseline(baselines, scores[0]),
      new Date(created).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
    ];
    return [[String(version), ...tags], ...cells];
  });
  return table(`Versions of ${card.name}`, headings, rows);
}

function bestBaseline(baselines, [metric, , format]) {
  const [best] = Object.entries(baselines)
    .filter(([, scores]) => metric in scores) // A version from an earlier release lacks the newer scores.
    .sort(([, one], [, other]) => other[metric] - one[metric]);
  return best ? `${format(best[1][metric])}, ${best[0].replaceAll("_", " ")}` : "–";
}

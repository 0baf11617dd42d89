// Shows the page that the address names. It does so at once, whatever the server is still to answer.

import { call } from "./api.js";
import { byId } from "./dom.js";
import { openModels, openReport } from "./models.js";
import { openNews } from "./news.js";
import { filling } from "./problems.js";
import { openProducts } from "./products.js";
import { openResults } from "./results.js";
import { openReview } from "./review.js";

const PAGES = {
  news: { kind: "nrms", open: openNews },
  products: { kind: "kobe", open: openProducts },
  review: { open: openReview },
  results: { kind: "nrms", open: openResults },
  models: { open: openModels },
  report: { open: openReport, tab: "models" },
};
let cards = null; // These describe the served models, once the server has named them.

const cardOf = (kind) => cards?.find((card) => card.kind === kind);

/** Shows the right page, and returns its entry unless its model is not served. */
function show() {
  const [asked] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(PAGES, asked) ? asked : cards && !cardOf("nrms") ? "products" : "news";
  const { kind, tab = name } = PAGES[name];
  const isAbsent = Boolean(cards && kind && !cardOf(kind));
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  for (const each of Object.keys(PAGES)) byId(`${each}-page`).hidden = each !== name || isAbsent;
  byId("absent").hidden = !isAbsent;
  byId("absent").textContent = `This server has no ${kind} model. Start it with --${kind} MODEL.`;
  return isAbsent ? null : PAGES[name];
}

const navigate = filling("absent", async (signal) => {
  show();
  cards = (await call("models", { signal })).models;
  const page = show();
  page?.open(page.kind ? cardOf(page.kind) : cards);
});

addEventListener("hashchange", navigate);
navigate();
